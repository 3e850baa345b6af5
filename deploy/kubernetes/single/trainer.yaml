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
          args: [learn, --state, /state/model.state]
          envFrom:
            - configMapRef: {name: stream-perceptron}
            - secretRef: {name: stream-perceptron, optional: true}
          volumeMounts: [{name: state, mountPath: /state}]
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: stream-perceptron
spec:
  selector: {app.kubernetes.io/instance: stream-perceptron}
  ports: [{name: http, port: 9464, targetPort: http}]
