apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: procura
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: procura}
