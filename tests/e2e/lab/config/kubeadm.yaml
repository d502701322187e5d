---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $version
controlPlaneEndpoint: "$endpoint"
networking:
  podSubnet: 10.244.0.0/16
# All nodes share a few cores, so a leader gets more time than usual.
etcd:
  local:
    extraArgs:
      - {name: heartbeat-interval, value: "250"}
      - {name: election-timeout, value: "5000"}
controllerManager: &patient
  extraArgs:
    - {name: leader-elect-lease-duration, value: 25s}
    - {name: leader-elect-renew-deadline, value: 20s}
scheduler: *patient
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: $address
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# Leave the host's settings and limits alone.
protectKernelDefaults: true
failSwapOn: false
maxOpenFiles: 20000
oomScoreAdj: 0
# The host's disk may be nearly full.
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 50Mi
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
# The size of that table belongs to the whole host.
conntrack:
  maxPerCore: 0
oomScoreAdj: 0
