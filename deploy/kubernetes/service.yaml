apiVersion: v1
kind: Service
metadata:
  name: viewkeel
spec:
  clusterIP: None
  # A worker that is restoring or stuck is the one whose metrics matter most.
  publishNotReadyAddresses: true
  ports:
    - { name: metrics, port: 9464, targetPort: metrics }
