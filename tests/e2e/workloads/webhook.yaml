# A webhook that admits every Pod, and fails closed. Its certificate is in the Secret `guard`.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: guard
data:
  haproxy.cfg: |
    global
      maxconn 50
      nbthread 1
      tune.bufsize 131072
    frontend guard
      bind :8443 ssl crt /tls/pem
      mode http
      timeout client 30s
      option http-buffer-request
      http-request set-var(txn.uid) req.body,json_query('$.request.uid')
      http-request return content-type application/json lf-file /config/answer
  answer: >-
    {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
    "response": {"uid": "%[var(txn.uid)]", "allowed": true}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: guard
spec:
  replicas: $replicas
  selector:
    matchLabels: &guard
      app: guard
  template:
    metadata:
      labels: *guard
    spec:
      terminationGracePeriodSeconds: 2
      nodeSelector: $place
      containers:
        - name: guard
          image: registry.k8s.io/pause:3.10
          command: [haproxy, -f, /config/haproxy.cfg]
          readinessProbe:
            tcpSocket: {port: 8443}
            periodSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: tls, mountPath: /tls}
      volumes:
        - {name: config, configMap: {name: guard}}
        - {name: tls, secret: {secretName: guard}}
---
apiVersion: v1
kind: Service
metadata:
  name: guard
spec:
  selector:
    app: guard
  ports:
    - {port: 443, targetPort: 8443}
