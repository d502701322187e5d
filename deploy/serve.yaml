---
# It has no budget and no volume, so no drain waits for it. It keeps no state, so the Pod that
# replaces it gives the same picture.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: admission-ready
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: admission-ready
      app.kubernetes.io/component: serve
  template:
    metadata:
      labels:
        app.kubernetes.io/component: serve
    spec:
      serviceAccountName: admission-ready
      terminationGracePeriodSeconds: 5
      nodeSelector:
        kubernetes.io/os: linux
      # Somewhere to go while every worker is cordoned or full.
      tolerations:
        - key: node-role.kubernetes.io/control-plane
          effect: NoSchedule
      containers:
        - name: serve
          image: admission-ready
          # Add the options of `check` that describe your upgrade, such as --to or --serial.
          args:
            - serve
            - --listen=:9791
          ports:
            - name: http
              containerPort: 9791
          # /healthz does not depend on the API server, whose restarts are a part of every upgrade.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # Raise the limit for a cluster of more than 50,000 Pods.
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: admission-ready
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "9791"
spec:
  selector:
    app.kubernetes.io/name: admission-ready
    app.kubernetes.io/component: serve
  ports:
    - name: http
      port: 9791
      targetPort: http
