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
          args: [learn, --config, /etc/stream-perceptron/learn.toml]
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            # Over sixteen times max-memory, since any worker may become the mixer.
            requests: {cpu: 250m, memory: 4608Mi}
            limits: {memory: 4608Mi}
