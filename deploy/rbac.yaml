---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: admission-ready
---
# What a read-only survey reads, and what it takes to follow an upgrade. It writes nothing, and
# reads no Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:serve
rules:
  - apiGroups: [""]
    resources: [events, namespaces, nodes, persistentvolumes, pods, services]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames:
      - cluster-autoscaler-status
      - coredns
      - default-controller-env
      - kube-proxy
      - kubeadm-config
      - kubelet-config
      - system-upgrade-controller-config
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [replicasets/scale, statefulsets/scale]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - mutatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
      - validatingwebhookconfigurations
    verbs: [get, list, watch]
  - nonResourceURLs: [/metrics]
    verbs: [get]
  # The rest is for K3s, RKE2 and add-ons, and grants nothing in a cluster without them.
  - apiGroups: [upgrade.cattle.io]
    resources: [plans]
    verbs: [get, list, watch]
  - apiGroups: [helm.cattle.io]
    resources: [helmchartconfigs]
    resourceNames: [rke2-traefik, traefik]
    verbs: [get, list, watch]
  - apiGroups: [traefik.containo.us]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [longhorn.io]
    resources: [replicas, volumes]
    verbs: [get, list, watch]
  - apiGroups: [longhorn.io]
    resources: [settings]
    resourceNames: [node-drain-policy]
    verbs: [get, list, watch]
  - apiGroups: [eviction-autoscaler.azure.com]
    resources: [evictionautoscalers]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: admission-ready:serve
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: admission-ready:serve
subjects:
  - kind: ServiceAccount
    name: admission-ready
