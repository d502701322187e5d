# Its chart, what its manager adds, and a volume in use with a replica on each worker.
namespace: longhorn-system
entries:
  - run: longhorn-manager
    kind: DaemonSet
    webhooks:
      - name: validator.longhorn.io
        rules:
          - &own {apiGroups: [longhorn.io], apiVersions: [v1beta2], operations: [CREATE, UPDATE], resources: [volumes, replicas, nodes, settings]}
          - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, persistentvolumeclaims]}
      - {name: mutator.longhorn.io, mutating: true, rules: [*own]}
  - {run: longhorn-csi-plugin, kind: DaemonSet}
  - {run: engine-image, kind: DaemonSet}
  - {run: longhorn-driver-deployer}
  - {run: longhorn-ui, replicas: 2}
  - {run: csi-attacher, replicas: 3}
  - {run: csi-provisioner, replicas: 3}
  - {budget: csi-attacher, labels: {app: csi-attacher}, minAvailable: 1}
  - {budget: csi-provisioner, labels: {app: csi-provisioner}, minAvailable: 1}
  - {apiVersion: longhorn.io/v1beta2, kind: InstanceManager, metadata: {name: instance-manager-$NODE}}
  - run: instance-manager-$NODE
    kind: Pod
    node: $NODE
    owner: [InstanceManager, instance-manager-$NODE]
    labels: &manager {longhorn.io/component: instance-manager, longhorn.io/node: $NODE}
    spec: {restartPolicy: Never, containers: [{name: instance-manager, image: longhornio/longhorn-instance-manager, resources: {requests: {cpu: 960m}}}]}
  - {budget: instance-manager-$NODE, labels: *manager, minAvailable: 1}
  - {apiVersion: longhorn.io/v1beta2, kind: Setting, metadata: {name: node-drain-policy}, value: block-if-contains-last-replica}
  - {apiVersion: longhorn.io/v1beta2, kind: Volume, metadata: {name: files}, spec: {nodeID: worker-1, dataLocality: disabled}}
  - apiVersion: longhorn.io/v1beta2
    kind: Replica
    metadata: {name: files-$NODE}
    spec: {nodeID: $NODE, volumeName: files, healthyAt: "2025-01-01T00:00:00Z"}
  - {run: files, node: worker-1, volume: network}
