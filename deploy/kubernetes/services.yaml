apiVersion: v1
kind: Service
metadata:
  name: procura
spec:
  selector: {app.kubernetes.io/name: procura}
  ports:
    - {name: https, port: 443, targetPort: https}
---
# Names each replica, for Prometheus, also while it is not ready.
apiVersion: v1
kind: Service
metadata:
  name: procura-replicas
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: procura}
  ports:
    - {name: https, port: 7727, targetPort: https}
