apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      # A service named stream-perceptron-kafka would otherwise set STREAM_PERCEPTRON_KAFKA_PORT
      # and more, which would be taken for Kafka settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # Time for the last checkpoint, or for a transaction to time out.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: perceptron
          image: stream-perceptron
          ports: [{name: http, containerPort: 9464}]
          # /healthz stays up through an outage of Kafka, which a restart would not mend.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            # Over four times --max-memory, which is 1 GiB unless set; in a group, sixteen times.
            limits: {memory: 5Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
