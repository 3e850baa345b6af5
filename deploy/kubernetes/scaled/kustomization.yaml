# Workers that learn one model, and replicas that serve it. All state is in Kafka.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [workers.yaml, servers.yaml]
components: [../common]
images:
  - {name: stream-perceptron, newName: stream-perceptron, newTag: 1.2.0}
configMapGenerator:
  - {name: stream-perceptron-settings, files: [learn.toml, serve.toml]}
