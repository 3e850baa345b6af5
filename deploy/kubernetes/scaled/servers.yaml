apiVersion: apps/v1
kind: Deployment
metadata:
  name: stream-perceptron-servers
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/instance: stream-perceptron-servers}
  template:
    metadata:
      labels: {app.kubernetes.io/instance: stream-perceptron-servers}
    spec:
      containers:
        - name: perceptron
          args: [serve, --config, /etc/stream-perceptron/serve.toml]
          # /readyz fails while Kafka is away, which would take /predict out of the Service.
          readinessProbe:
            httpGet: {path: /readyz/predict, port: http}
            timeoutSeconds: 5
          resources:
            # Over four times the workers' max-memory.
            requests: {cpu: 250m, memory: 1280Mi}
            limits: {memory: 1280Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: stream-perceptron-servers
spec:
  selector: {app.kubernetes.io/instance: stream-perceptron-servers}
  ports: [{name: http, port: 9464, targetPort: http}]
