---
apiVersion: v1
kind: Node
metadata:
  name: node1
  labels:
    kubernetes.io/os: linux
    node-role.kubernetes.io/control-plane: ""
status:
  nodeInfo:
    kubeletVersion: v1.29.0
  conditions:
    - type: Ready
      status: "True"
