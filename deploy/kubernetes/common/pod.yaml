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
          # Beyond loopback, /predict needs the token. Kafka's credentials go here too.
          envFrom: [{secretRef: {name: stream-perceptron}}]
          volumeMounts:
            - {name: settings, mountPath: /etc/stream-perceptron, readOnly: true}
            # For compiling Protobuf schemas, and for --shuffle.
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: settings, configMap: {name: stream-perceptron-settings}}
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
