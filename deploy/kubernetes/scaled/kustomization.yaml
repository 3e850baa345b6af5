# Workers that learn one model, and replicas that serve it. All state is in Kafka.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [workers.yaml, servers.yaml]
components: [../common]
images:
  - {name: stream-perceptron, newName: stream-perceptron, newTag: 1.2.0}
configMapGenerator:
  - name: stream-perceptron-group
    literals:
      - STREAM_PERCEPTRON_SOURCE=kafka://kafka:9092/events
      - STREAM_PERCEPTRON_GROUP=perceptron
      # The workers write it and the servers read it.
      - STREAM_PERCEPTRON_STATE=kafka://kafka:9092/perceptron-state
      - STREAM_PERCEPTRON_LABEL=label
      - STREAM_PERCEPTRON_RULE=auto
      # The mixer holds several models at once, which the pods' limit must have room for.
      - STREAM_PERCEPTRON_MAX_MEMORY=256Mi
      # With "stop", Kubernetes would restart the pods for ever.
      - STREAM_PERCEPTRON_ON_BUDGET=freeze
      # - STREAM_PERCEPTRON_MAX_MISTAKES=1000000
