# One trainer, with its state on a volume.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [trainer.yaml]
components: [../common]
images:
  - {name: stream-perceptron, newName: stream-perceptron, newTag: 1.2.0}
configMapGenerator:
  - name: stream-perceptron
    literals:
      - STREAM_PERCEPTRON_SOURCE=kafka://kafka:9092/events
      - STREAM_PERCEPTRON_LABEL=label
      - STREAM_PERCEPTRON_RULE=auto
      # With "stop", Kubernetes would restart the pod for ever.
      - STREAM_PERCEPTRON_ON_BUDGET=freeze
      # Hourly versions, for rollback. The volume has to hold two states more than this.
      - STREAM_PERCEPTRON_KEEP=12
      # - STREAM_PERCEPTRON_MAX_MISTAKES=300
      # - STREAM_PERCEPTRON_PER=1000
