apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: stream-perceptron
spec:
  # More would each learn a model of their own. See ../scaled.
  replicas: 1
  serviceName: stream-perceptron
  # By default a pod that never became ready would block the update that mends it.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/instance: stream-perceptron}
  template:
    metadata:
      labels: {app.kubernetes.io/instance: stream-perceptron}
    spec:
      containers:
        - name: perceptron
          args: [learn, --config, /etc/stream-perceptron/learn.toml]
          # /readyz fails while Kafka is away, which would take /predict out of the Service.
          readinessProbe:
            httpGet: {path: /readyz/predict, port: http}
            timeoutSeconds: 5
          resources:
            # Four times max-memory, and room for events that wait for labels.
            requests: {cpu: 250m, memory: 1536Mi}
            limits: {memory: 1536Mi}
          volumeMounts: [{name: state, mountPath: /state}]
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          # The state, its 12 versions and one being written are each up to max-memory. The rest
          # is for events that wait for labels.
          requests: {storage: 8Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: stream-perceptron
spec:
  selector: {app.kubernetes.io/instance: stream-perceptron}
  ports: [{name: http, port: 9464, targetPort: http}]
