# Its chart is highly available by default, and sends it every write and every eviction.
namespace: gatekeeper-system
entries:
  - run: gatekeeper-controller-manager
    replicas: 3
    labels: &webhook {gatekeeper.sh/operation: webhook}
    spec:
      priorityClassName: system-cluster-critical
      terminationGracePeriodSeconds: 60
      containers: [{name: manager, image: openpolicyagent/gatekeeper, resources: {requests: {cpu: 100m, memory: 512Mi}}}]
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 100, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: *webhook}}}
    webhooks:
      - &everything
        name: validation.gatekeeper.sh
        failurePolicy: Ignore
        matchPolicy: Exact
        timeoutSeconds: 3
        namespaceSelector:
          matchExpressions:
            - {key: admission.gatekeeper.sh/ignore, operator: DoesNotExist}
            - &others {key: kubernetes.io/metadata.name, operator: NotIn, values: [gatekeeper-system]}
        rules:
          - apiGroups: ["*"]
            apiVersions: ["*"]
            operations: [CREATE, UPDATE]
            resources: ["*", pods/eviction, pods/binding, pods/ephemeralcontainers, deployments/scale, services/status]
      - {<<: *everything, name: mutation.gatekeeper.sh, mutating: true, timeoutSeconds: 1}
      - name: check-ignore-label.gatekeeper.sh
        namespaceSelector: {matchExpressions: [*others]}
        rules: [{apiGroups: [""], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [namespaces]}]
  - {run: gatekeeper-audit, spec: {priorityClassName: system-cluster-critical, volumes: [{name: tmp, emptyDir: {}}]}}
  - {budget: gatekeeper-controller-manager, labels: *webhook, minAvailable: 1}
  - apiVersion: templates.gatekeeper.sh/v1
    kind: ConstraintTemplate
    metadata: {name: owners}
    spec: {targets: [{rego: 'violation[{"msg": "no owner"}] { not input.review.object.metadata.labels.owner }'}]}
  - apiVersion: constraints.gatekeeper.sh/v1beta1
    kind: Owner
    metadata: {name: owned}
    spec: {match: {kinds: [{apiGroups: [""], kinds: [Namespace]}]}}
