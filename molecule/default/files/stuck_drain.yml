---
apiVersion: v1
kind: Pod
metadata:
  name: db
  labels:
    app: db
spec:
  nodeName: node1
  containers:
    - name: db
      image: db
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: db
spec:
  minAvailable: 1
  selector:
    matchLabels:
      app: db
