# Its two charts on the workers' own disks: a monitor and two OSDs are tied to each.
namespace: rook-ceph
entries:
  - {run: rook-ceph-operator}
  - {apiVersion: ceph.rook.io/v1, kind: CephCluster, metadata: {name: rook-ceph}}
  - run: rook-ceph-mon-$NODE
    node: $NODE
    labels: {app: rook-ceph-mon, mon: $NODE}
    spec: &tied {priorityClassName: system-node-critical, nodeSelector: {kubernetes.io/hostname: $NODE}}
  - {run: rook-ceph-osd-a-$NODE, node: $NODE, labels: {app: rook-ceph-osd, osd: a-$NODE}, spec: *tied}
  - {run: rook-ceph-osd-b-$NODE, node: $NODE, labels: {app: rook-ceph-osd, osd: b-$NODE}, spec: *tied}
  - {run: rook-ceph-osd-prepare-$NODE, kind: Job, node: $NODE}
  - {run: rook-ceph-crashcollector-$NODE, node: $NODE, spec: {nodeSelector: {kubernetes.io/hostname: $NODE}}}
  - run: rook-ceph-mgr-a
    node: worker-1
    labels: {app: rook-ceph-mgr, mgr: a}
    spec: &apart
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: rook-ceph-mgr}}}]
  - {run: rook-ceph-mgr-b, node: worker-2, labels: {app: rook-ceph-mgr, mgr: b}, spec: *apart}
  - {run: csi-rbdplugin, kind: DaemonSet}
  - run: csi-rbdplugin-provisioner
    replicas: 2
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: csi-rbdplugin-provisioner}}}
  - {budget: rook-ceph-mon-pdb, labels: {app: rook-ceph-mon}, maxUnavailable: 1}
  - {budget: rook-ceph-mgr-pdb, labels: {app: rook-ceph-mgr}, maxUnavailable: 1}
  - {budget: rook-ceph-osd, labels: {app: rook-ceph-osd}, maxUnavailable: 1, owner: [CephCluster, rook-ceph]}
