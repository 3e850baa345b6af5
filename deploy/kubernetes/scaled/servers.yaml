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
          args: [serve]
          envFrom:
            - configMapRef: {name: stream-perceptron-group}
            - secretRef: {name: stream-perceptron, optional: true}
---
apiVersion: v1
kind: Service
metadata:
  name: stream-perceptron-servers
spec:
  selector: {app.kubernetes.io/instance: stream-perceptron-servers}
  ports: [{name: http, port: 9464, targetPort: http}]
