# Its operator, and a Postgres cluster of three. The highly available form has them on local disks.
namespace: cnpg-system
entries:
  - run: cloudnative-pg
    labels: {app.kubernetes.io/name: cloudnative-pg}
    ha: {replicas: 2}
    webhooks:
      - &clusters
        name: vcluster.cnpg.io
        rules: [{apiGroups: [postgresql.cnpg.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [clusters]}]
      - {<<: *clusters, name: mcluster.cnpg.io, mutating: true}
  - {apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: db}, spec: {instances: 3}}
  - &instance
    run: db-1
    kind: Pod
    owner: [Cluster, db]
    labels: &primary {cnpg.io/cluster: db, cnpg.io/podRole: instance, cnpg.io/instanceRole: primary}
    volume: network
    ha: {volume: local}
    spec:
      terminationGracePeriodSeconds: 1800
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 100, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {cnpg.io/cluster: db}}}}
  - {<<: *instance, run: db-2, labels: &replica {cnpg.io/cluster: db, cnpg.io/podRole: instance, cnpg.io/instanceRole: replica}}
  - {<<: *instance, run: db-3, labels: *replica}
  - {budget: db-primary, labels: *primary, minAvailable: 1, owner: [Cluster, db]}
  - {budget: db, labels: *replica, minAvailable: 1, owner: [Cluster, db]}
