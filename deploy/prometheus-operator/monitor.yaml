---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: admission-ready
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: admission-ready
  endpoints:
    - port: http
