# The instance label holds its workload's name. Declared so, it takes an overlay's namePrefix or
# nameSuffix too, and two models in one namespace never select each other's pods.
nameReference:
  - kind: Deployment
    fieldSpecs:
      - {kind: Deployment, path: spec/selector/matchLabels/app.kubernetes.io\/instance}
      - {kind: Deployment, path: spec/template/metadata/labels/app.kubernetes.io\/instance}
      - {kind: Service, path: spec/selector/app.kubernetes.io\/instance}
  - kind: StatefulSet
    fieldSpecs:
      - {kind: StatefulSet, path: spec/selector/matchLabels/app.kubernetes.io\/instance}
      - {kind: StatefulSet, path: spec/template/metadata/labels/app.kubernetes.io\/instance}
      - {kind: Service, path: spec/selector/app.kubernetes.io\/instance}
