---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $version
# No images can be had for etcd and the addons.
etcd:
  external:
    endpoints: ["http://127.0.0.1:2379"]
dns:
  disabled: true
proxy:
  disabled: true
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
skipPhases: [addon]
localAPIEndpoint:
  advertiseAddress: $address
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  ignorePreflightErrors: [ExternalEtcdVersion]
  imagePullPolicy: Never
  taints: []
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
# Leave the host's settings and limits alone.
protectKernelDefaults: true
makeIPTablesUtilChains: false
maxOpenFiles: 20000
oomScoreAdj: 0
# The host's disk may be nearly full.
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 50Mi
