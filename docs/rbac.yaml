# The least that each check needs. kubeadm's admin.conf already has it all.
#
# RBAC cannot tell a dry run from a real write: whoever may try a Job in kube-system may run one.
# Guard an identity that holds these roles as you would an admin. For CI, take `read-only`, the last one.
#
# Bind `common` and the roles of your checks. A role whose name ends in a namespace is bound only there:
#
#   kubectl apply -f rbac.yaml
#   kubectl create clusterrolebinding gate-common --user gate --clusterrole admission-ready:common
#   kubectl create clusterrolebinding gate-kubeadm --user gate --clusterrole admission-ready:kubeadm
#   kubectl -n kube-system create rolebinding gate-kubeadm --user gate \
#     --clusterrole admission-ready:kubeadm:kube-system
#
# `probes` need create, get and patch on the kinds that you probe.
---
# Finding the API servers, and the reads that explain a refusal. To tell a policy's missing
# parameter from a stuck cache, add get and list on its paramKind.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:common
rules:
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [services, serviceaccounts]
    verbs: [get]
  - apiGroups: [""]
    resources: [limitranges, pods]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations, mutatingadmissionpolicies]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:kubeadm
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:kubeadm:kube-system
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [job-controller]
    verbs: [impersonate]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubeadm-config]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
---
# The mirror Pod is sent as the caller, and `skipped_checks` says so. To send it as its kubelet, add
# impersonate on the group system:nodes and on the user system:node:NAME of each control-plane node.
# Roles and bindings are created as stand-ins, since their copies would need bind and escalate.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:writes
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    verbs: [create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    resourceNames:
      - kubeadm:apiserver-kubelet-client
      - kubeadm:get-nodes
      - kubeadm:kubelet-bootstrap
      - kubeadm:node-autoapprove-bootstrap
      - kubeadm:node-autoapprove-certificate-rotation
      - kubeadm:node-proxier
      - system:coredns
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:writes:kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps, secrets, serviceaccounts, services, pods]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubeadm-config]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps, serviceaccounts, services]
    resourceNames: [kubeadm-config, kubelet-config, kube-proxy, kube-dns, coredns]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [create]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    resourceNames: [kube-proxy, coredns]
    verbs: [patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    resourceNames: ["kubeadm:kubelet-config", "kubeadm:nodes-kubeadm-config", kube-proxy]
    verbs: [patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-controller-manager]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:writes:kube-public
rules:
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    resourceNames: ["kubeadm:bootstrap-signer-clusterinfo"]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:hazards
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
      - mutatingadmissionpolicybindings
    verbs: [list]
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:drain
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets/scale, statefulsets/scale]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies]
    verbs: [list]
  - apiGroups: [longhorn.io]
    resources: [volumes, replicas]
    verbs: [list]
  - apiGroups: [longhorn.io]
    resources: [settings]
    resourceNames: [node-drain-policy]
    verbs: [get]
  - apiGroups: [eviction-autoscaler.azure.com]
    resources: [evictionautoscalers]
    verbs: [list]
  # To tell whether Gatekeeper, which is sent no eviction, could deny one.
  - apiGroups: [templates.gatekeeper.sh, constraints.gatekeeper.sh]
    resources: ["*"]
    verbs: [list]
  # To tell an operator that is scaled to zero from one that is not there.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:plans
rules:
  - apiGroups: [upgrade.cattle.io]
    resources: [plans]
    verbs: [list]
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets/scale, statefulsets/scale]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies]
    verbs: [list]
  - apiGroups: [longhorn.io]
    resources: [volumes, replicas]
    verbs: [list]
  - apiGroups: [longhorn.io]
    resources: [settings]
    resourceNames: [node-drain-policy]
    verbs: [get]
  - apiGroups: [eviction-autoscaler.azure.com]
    resources: [evictionautoscalers]
    verbs: [list]
  # To play the Plans' rollouts.
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get]
  # To find a controller that is not ready beside its Plans, under its usual name.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:plans:kube-system
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [replicaset-controller, statefulset-controller, job-controller, replication-controller]
    verbs: [impersonate]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [get]
---
# For the namespace that holds the Plans. A Plan's Job is sent as the caller, and `skipped_checks`
# says so. To send it as the controller, add impersonate on the controller's ServiceAccount.
# For a Plan that is a probe and lists Secrets, add get on those: only their metadata is read.
# To have those found missing that a step's envs or envFrom name, add get on them too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:plans:system-upgrade
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [default-controller-env, system-upgrade-controller-config]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [system-upgrade-controller]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:versions
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  # Only on the way to a release with a known fault that depends on them.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list]
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:versions:kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubeadm-config, kubelet-config, coredns]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:config
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:config:kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubeadm-config, kubelet-config, kube-proxy]
    verbs: [get]
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [kube-proxy]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:health
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list]
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:health:kube-system
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:rollout
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get]
  # To explain a budget that holds its Pod already, as `drain` does.
  - apiGroups: [apps]
    resources: [replicasets/scale, statefulsets/scale]
    verbs: [get]
  - apiGroups: [longhorn.io]
    resources: [volumes, replicas]
    verbs: [list]
  - apiGroups: [longhorn.io]
    resources: [settings]
    resourceNames: [node-drain-policy]
    verbs: [get]
  - apiGroups: [eviction-autoscaler.azure.com]
    resources: [evictionautoscalers]
    verbs: [list]
  # To tell an operator that is scaled to zero from one that is not there.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:rollout:kube-system
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [replicaset-controller, statefulset-controller, job-controller, replication-controller]
    verbs: [impersonate]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:upgraded
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  # To fail early on a Plan that has stalled, bind `read-only` too. Without it the check only waits.
  - apiGroups: [upgrade.cattle.io]
    resources: [plans]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:upgraded:kube-system
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubeadm-config]
    verbs: [get]
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [kube-proxy]
    verbs: [get]
---
# The second rule may be left out. An add-on that has no Pod is then not seen.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:addons
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [list]
---
# On K3s and RKE2, `config` also needs this when the target brings a new major of Traefik's chart.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:k3s
rules:
  - apiGroups: [helm.cattle.io]
    resources: [helmchartconfigs]
    resourceNames: [traefik, rke2-traefik]
    verbs: [get]
  - apiGroups: [traefik.containo.us]
    resources: ["*"]
    verbs: [list]
---
# All that every check needs under `read_only`. Bind it alone, for the whole cluster. It reads no Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: admission-ready:read-only
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [namespaces, pods, persistentvolumes]
    verbs: [list]
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames:
      - kubeadm-config
      - kubelet-config
      - kube-proxy
      - coredns
      - cluster-autoscaler-status
      - default-controller-env
      - system-upgrade-controller-config
    verbs: [get]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [replicasets/scale, statefulsets/scale]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - validatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
      - mutatingwebhookconfigurations
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
    verbs: [list]
  - apiGroups: [upgrade.cattle.io]
    resources: [plans]
    verbs: [list]
  - apiGroups: [longhorn.io]
    resources: [volumes, replicas]
    verbs: [list]
  - apiGroups: [longhorn.io]
    resources: [settings]
    resourceNames: [node-drain-policy]
    verbs: [get]
  - apiGroups: [eviction-autoscaler.azure.com]
    resources: [evictionautoscalers]
    verbs: [list]
  - nonResourceURLs: [/metrics]
    verbs: [get]
