namespace: kube-flannel
entries:
  - run: kube-flannel-ds
    kind: DaemonSet
    spec: {hostNetwork: true, priorityClassName: system-node-critical, tolerations: [{operator: Exists, effect: NoSchedule}]}
