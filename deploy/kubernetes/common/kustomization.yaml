# What every pod has in common. A container is named `perceptron`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
labels:
  - pairs: {app.kubernetes.io/name: stream-perceptron}
    includeSelectors: true
patches:
  - path: pod.yaml
    target: {kind: Deployment|StatefulSet}
configurations: [selectors.yaml]
