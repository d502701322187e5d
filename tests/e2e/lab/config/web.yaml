---
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  haproxy.cfg: |
    global
      maxconn 50
      nbthread 1
    frontend web
      bind :8080
      mode http
      timeout client 10s
      http-request return status 200
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: &web
      app: web
  template:
    metadata:
      labels: *web
    spec:
      terminationGracePeriodSeconds: 2
      containers:
        - name: web
          image: registry.k8s.io/pause:3.10
          command: [haproxy, -f, /config]
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /config}
      volumes:
        - name: config
          configMap: {name: web}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
spec:
  minAvailable: 2
  selector:
    matchLabels:
      app: web
