# Its chart, with policies for Pods. Kyverno writes its webhooks' rules from the policies.
namespace: kyverno
entries:
  - run: kyverno-admission-controller
    labels: &admission {app.kubernetes.io/component: admission-controller}
    ha: {replicas: 3}
    spec:
      volumes: [{name: sigstore, emptyDir: {}}]
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 1, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: *admission}}}
    webhooks:
      - &resources
        name: validate.kyverno.svc-fail
        sideEffects: NoneOnDryRun
        namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kyverno]}]}
        rules:
          - {apiGroups: [""], apiVersions: [v1], operations: &all [CREATE, UPDATE, DELETE, CONNECT], resources: [pods, pods/ephemeralcontainers, replicationcontrollers]}
          - {apiGroups: [apps], apiVersions: [v1], operations: *all, resources: [daemonsets, deployments, replicasets, statefulsets]}
          - {apiGroups: [batch], apiVersions: [v1], operations: *all, resources: [cronjobs, jobs]}
      - {<<: *resources, name: mutate.kyverno.svc-fail, mutating: true, reinvocationPolicy: IfNeeded}
      - name: validate-policy.kyverno.svc
        rules: [{apiGroups: [kyverno.io], apiVersions: [v1, v2beta1], operations: [CREATE, UPDATE], resources: [clusterpolicies, policies]}]
      - name: monitor-webhooks.kyverno.svc
        mutating: true
        failurePolicy: Ignore
        objectSelector: {matchLabels: {app.kubernetes.io/name: kyverno}}
        rules: [{apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [leases]}]
  - run: kyverno-cleanup-controller
    ha: {replicas: 2}
    webhooks:
      - name: kyverno-cleanup-controller.kyverno.svc
        rules: [{apiGroups: [kyverno.io], apiVersions: [v2], operations: [CREATE, UPDATE], resources: [cleanuppolicies/*, clustercleanuppolicies/*]}]
      - name: ttl.kyverno-cleanup-controller.kyverno.svc
        failurePolicy: Ignore
        objectSelector: {matchExpressions: [{key: cleanup.kyverno.io/ttl, operator: Exists}]}
        rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["*"]}]
  - {run: kyverno-background-controller, ha: {replicas: 2}}
  - {run: kyverno-reports-controller, ha: {replicas: 2}}
  - ha: {budget: admission, labels: *admission, minAvailable: 1}
  - ha: {budget: cleanup, labels: {app: kyverno-cleanup-controller}, minAvailable: 1}
  - ha: {budget: background, labels: {app: kyverno-background-controller}, minAvailable: 1}
  - ha: {budget: reports, labels: {app: kyverno-reports-controller}, minAvailable: 1}
