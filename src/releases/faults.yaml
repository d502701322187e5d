# Releases that fail or harm an upgrade, by their makers' own word.
# docs/contributing/releases.md explains the keys.

- program: kubeadm
  to: [1.30.0]
  take: [1.30.1]
  condition: own_kubelet_settings
  effect: harms
  fault: ignores the ConfigMap kubelet-config, and gives the kubelet a default configuration in its place
  source: https://github.com/kubernetes/kubernetes/pull/124497

- program: kubeadm
  to: [1.30.0]
  take: [1.30.1]
  condition: every_node_cordoned
  effect: fails
  fault: fails its preflight check CreateJob when every node is cordoned
  source: https://github.com/kubernetes/kubernetes/pull/124570

- program: kubelet
  to: [1.31.0]
  take: [1.31.1]
  condition: windows_node
  effect: fails
  fault: does not start on a Windows node where a kubelet has run before
  source: https://github.com/kubernetes/kubernetes/pull/127100

- program: k3s
  to: [1.31.0-1.31.7, 1.32.0-1.32.3]
  take: [1.31.8, 1.32.4]
  condition: authorization_file
  effect: fails
  fault: does not start on a server that gives the API server an authorization-config
  source: https://github.com/k3s-io/k3s/pull/12042

- program: k3s
  from: [1.29.0-1.29.12, 1.30.0-1.30.8, 1.31.0-1.31.4]
  to: [1.32.x]
  condition: agent_behind_servers
  gate: {name: AuthorizeNodeWithSelectors, of: kube-apiserver}
  effect: harms
  fault: denies older agents the list of Nodes, so that until their own turn they may fail to give Pods a network
  instead: First bring every node to K3s 1.31.5 or a later patch.
  source: https://github.com/k3s-io/k3s/issues/11551

- program: kube-apiserver
  to: [1.32.0-1.32.2]
  take: [1.32.3]
  condition: sleep_after_start
  effect: harms
  fault: cannot update a Pod whose postStart hook sleeps, so such a Pod stays Pending once it is replaced
  source: https://github.com/kubernetes/kubernetes/pull/130496

- program: kubelet
  to: [1.32.0-1.32.2]
  take: [1.32.3]
  condition: requested_serving_certificate
  effect: harms
  fault: may not ask for a new serving certificate after a restart
  source: https://github.com/kubernetes/kubernetes/pull/130356

- program: kubeadm
  to: [1.33.0-1.33.5, 1.34.0-1.34.1]
  take: [1.33.6, 1.34.2]
  condition: kernel_without_cgroup_options
  effect: fails
  fault: fails its preflight check SystemVerification on a kernel that was built without some options for cgroups
  source: https://github.com/kubernetes/kubernetes/pull/134087

# Earlier minors take the wrong name too, but do nothing with it.
- program: kubeadm
  to: [1.34.0-1.34.1]
  take: [1.34.2]
  condition: worker_not_named_as_host
  gate: {name: NodeLocalCRISocket, of: kubeadm}
  effect: fails
  fault: fails to upgrade a worker whose Node has another name than its host
  source: https://github.com/kubernetes/kubernetes/pull/134362

- program: rke2
  to: [1.34.0-1.34.3, 1.35.0]
  take: [1.34.4, 1.35.1]
  condition: windows_cloud_provider
  effect: fails
  fault: gives the kubelet of a Windows node with a cloud provider the flag --cloud-config, with which it does not start
  source: https://github.com/rancher/rke2/issues/9591

- program: kube-controller-manager
  from: [1.33.x]
  to: [1.34.0-1.34.1]
  take: [1.34.2]
  condition: rolling_stateful_set
  effect: harms
  fault: replaces the Pods of all StatefulSets as soon as it leads, whatever their disruption budgets say
  source: https://github.com/kubernetes/kubernetes/pull/135087

- program: kubelet
  to: [1.34.0-1.34.1]
  take: [1.34.2]
  condition: device_claim
  effect: harms
  fault: loses its connection to a DRA driver after 30 idle minutes, and then cannot prepare or release that driver's devices
  source: https://github.com/kubernetes/kubernetes/pull/133934

- program: kubelet
  to: [1.34.0-1.34.3, 1.35.0]
  take: [1.34.4, 1.35.1]
  condition: dollar_before_non_ascii
  effect: harms
  fault: cannot start a container whose variables or command have a $ before a character outside ASCII
  source: https://github.com/kubernetes/kubernetes/pull/136490

- program: kubelet
  to: [1.34.0-1.34.8, 1.35.0-1.35.5, 1.36.0-1.36.1]
  take: [1.34.9, 1.35.6, 1.36.2]
  condition: variable_from_secret
  effect: may_harm
  fault: cannot start a container that takes a variable from a Secret, if the value is not UTF-8 text
  source: https://github.com/kubernetes/kubernetes/pull/139192

- program: kubeadm
  to: [1.35.0]
  take: [1.35.1]
  condition: no_kubelet_flags
  effect: fails
  fault: fails on a node whose kubeadm-flags.env holds no flag
  source: https://github.com/kubernetes/kubernetes/pull/136131

- program: kube-controller-manager
  to: [1.35.0-1.35.3]
  take: [1.35.4]
  condition: parallel_stateful_set
  gate: {name: MaxUnavailableStatefulSet, of: kube-controller-manager}
  effect: harms
  fault: does not bring an unready Pod of a Parallel StatefulSet to a new revision, so that its rollout hangs
  source: https://github.com/kubernetes/kubernetes/pull/137926

- program: kubelet
  to: [1.35.0-1.35.3]
  take: [1.35.4]
  condition: sidecar_with_startup_probe
  effect: harms
  fault: does not restart a crashed container beside a sidecar with a startup probe, if their Pod is older than the kubelet's own start
  source: https://github.com/kubernetes/kubernetes/pull/137885

- program: kubelet
  to: [1.36.0]
  take: [1.36.1]
  condition: kubelet_on_zfs
  effect: fails
  fault: does not start when its folder is on ZFS
  source: https://github.com/kubernetes/kubernetes/pull/138590
