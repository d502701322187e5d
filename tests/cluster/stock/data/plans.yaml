# system-upgrade-controller with the rights that it ships, and the two Plans of K3s's manual.
namespace: system-upgrade
entries:
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: system-upgrade}}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: system-upgrade}
    rules:
      - {apiGroups: [batch], resources: [jobs], verbs: [get, list, create, delete]}
      - {apiGroups: [upgrade.cattle.io], resources: [plans], verbs: [get, list]}
      - {apiGroups: [""], resources: [nodes], verbs: [get, list, update, patch]}
      - {apiGroups: [""], resources: [pods], verbs: [get, list, delete]}
      - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
      - {apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets], verbs: [get, list]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: system-upgrade}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: system-upgrade}
    subjects: [{kind: ServiceAccount, name: system-upgrade, namespace: system-upgrade}]
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: default-controller-env}
    data: {SYSTEM_UPGRADE_JOB_ACTIVE_DEADLINE_SECONDS: "900", SYSTEM_UPGRADE_JOB_BACKOFF_LIMIT: "99", SYSTEM_UPGRADE_JOB_PRIVILEGED: "true"}
  - run: system-upgrade-controller
    node: server-1
    labels: {app.kubernetes.io/name: system-upgrade-controller, upgrade.cattle.io/controller: system-upgrade-controller}
    spec:
      serviceAccountName: system-upgrade
      containers: [{name: controller, image: "rancher/system-upgrade-controller:v0.16.3", envFrom: [{configMapRef: {name: default-controller-env}}]}]
      tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]}]
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app.kubernetes.io/name: system-upgrade-controller}}}
  - apiVersion: upgrade.cattle.io/v1
    kind: Plan
    metadata: {name: server-plan}
    spec: &plan
      concurrency: 1
      cordon: true
      serviceAccountName: system-upgrade
      upgrade: {image: rancher/k3s-upgrade}
      channel: https://channels.example.com/stable
      nodeSelector: {matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: In, values: ["true"]}]}
  - apiVersion: upgrade.cattle.io/v1
    kind: Plan
    metadata: {name: agent-plan}
    spec:
      <<: *plan
      prepare: {image: rancher/k3s-upgrade, args: [prepare, server-plan]}
      nodeSelector: {matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}]}
