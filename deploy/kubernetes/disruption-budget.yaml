apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: viewkeel
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: viewkeel }
