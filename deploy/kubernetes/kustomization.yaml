apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [statefulset.yaml, service.yaml, disruption-budget.yaml]
labels:
  - pairs: { app.kubernetes.io/name: viewkeel }
    includeSelectors: true
# Build deploy/Dockerfile, push it, and give its name as newName.
images:
  - { name: viewkeel, newTag: 0.1.0 }
configMapGenerator:
  - { name: viewkeel, files: [viewkeel.toml] }
