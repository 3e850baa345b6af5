# One trainer, with its state on a volume.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [trainer.yaml]
components: [../common]
images:
  - {name: stream-perceptron, newName: stream-perceptron, newTag: 1.2.0}
configMapGenerator:
  - {name: stream-perceptron-settings, files: [learn.toml]}
