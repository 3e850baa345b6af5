apiVersion: apps/v1
kind: Deployment
metadata:
  name: stream-perceptron-workers
spec:
  # Workers beyond the number of partitions stand by.
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/instance: stream-perceptron-workers}
  template:
    metadata:
      labels: {app.kubernetes.io/instance: stream-perceptron-workers}
    spec:
      containers:
        - name: perceptron
          args: [learn]
          envFrom:
            - configMapRef: {name: stream-perceptron-group}
            - secretRef: {name: stream-perceptron, optional: true}
