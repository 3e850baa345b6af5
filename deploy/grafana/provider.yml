apiVersion: 1
providers:
  - name: stream-perceptron
    type: file
    options:
      path: /etc/dashboards
