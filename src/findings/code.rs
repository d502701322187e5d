//! The stable names of findings. A code's comment is its manual: `make docs` puts it into
//! docs/codes.md, under its topic. It has three paragraphs: what is `Wrong`, the `Effect` on the
//! upgrade, and the `Fix`. New codes go at the end.

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Deserialize,
    serde::Serialize,
    strum::Display,
    strum::EnumMessage,
    strum::EnumProperty,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    /// Wrong: An API server cannot be reached, or the connection to it broke.
    ///
    /// Effect: Nothing can be checked on that server, and the upgrade may not reach it either. This
    /// is a blocker for a server that you named. It is a risk for one that was only discovered,
    /// because a firewall may close it to this host alone.
    ///
    /// Fix: Check the address, and that kube-apiserver runs on that node. For a discovered server,
    /// run from a control-plane node, or set `api_servers` to `kubeconfig`.
    #[strum(props(topic = "server"))]
    ApiUnreachable,
    /// Wrong: An API server is starting, is shutting down, or has lost etcd.
    ///
    /// Effect: The upgrade's requests to it would fail. This blocker usually heals by itself, so
    /// the check waits.
    ///
    /// Fix: If it lasts, read that server's log. The finding lists the `/readyz` checks that fail.
    #[strum(props(topic = "server"))]
    ApiNotReady,
    /// Wrong: An API server is overloaded, and keeps answering 429.
    ///
    /// Effect: The upgrade's requests would be turned away too. The check waits, and slows down.
    ///
    /// Fix: If it lasts, find the client that fills the server's queues.
    #[strum(props(topic = "server"))]
    ApiThrottled,
    /// Wrong: An API server did not answer in time, and no webhook explains the delay.
    ///
    /// Effect: The upgrade's requests may time out too. The check waits.
    ///
    /// Fix: Check etcd, and the load on that node.
    #[strum(props(topic = "server"))]
    ApiTimeout,
    /// Wrong: The API server's certificate does not verify, or the server refuses the client's
    /// certificate.
    ///
    /// Effect: No request gets through. This is a blocker, or a risk for a server that was only
    /// discovered.
    ///
    /// Fix: Check that the kubeconfig belongs to this cluster, and run `kubeadm certs
    /// check-expiration`.
    #[strum(props(topic = "server"))]
    TlsUntrusted,
    /// Wrong: The API server does not accept the kubeconfig's credentials.
    ///
    /// Effect: Nothing can be checked, and an upgrade with this kubeconfig would fail. This is a
    /// blocker.
    ///
    /// Fix: Renew the token or the client certificate.
    #[strum(props(topic = "server"))]
    Unauthenticated,
    /// Wrong: Your user may not send a dry run, or a ServiceAccount lacks a right that its part of
    /// the upgrade needs.
    ///
    /// Effect: That step of the upgrade would be forbidden. This is a blocker.
    ///
    /// Fix: Use the kubeconfig that the upgrade will use, or grant [these roles](rbac.yaml). For a
    /// ServiceAccount, run the commands in the finding.
    #[strum(props(topic = "server"))]
    RbacDenied,
    /// Wrong: The answer fits no other code. It may be a gateway's HTML page, a redirect, or a 404
    /// for a kind that the server has.
    ///
    /// Effect: The check cannot tell what the API server would say, so it blocks and tries again.
    ///
    /// Fix: Read the answer in the finding, and check that the address leads to an API server.
    #[strum(props(topic = "server"))]
    UnrecognizedAnswer,
    /// Wrong: An admission policy takes its parameters from a custom resource, and an API server
    /// has not yet noticed that resource's CRD. This often follows a restart.
    ///
    /// Effect: For up to 30 seconds, the policy refuses everything that it matches. kubeadm before
    /// 1.36 gives up after 15, with `[ERROR CreateJob]`.
    ///
    /// Fix: Let the check wait it out. To prevent it, see [restart_window](#restart_window).
    #[strum(props(topic = "policies"))]
    PolicyParamKindStale,
    /// Wrong: A policy's `paramKind` names a kind or a version that the cluster does not serve.
    ///
    /// Effect: The policy refuses everything that it matches, for good. This is a blocker.
    ///
    /// Fix: Install the CRD, correct the `paramKind`, or delete the policy's bindings.
    #[strum(props(topic = "policies"))]
    PolicyParamKindMissing,
    /// Wrong: An API server has not yet loaded a policy's parameters.
    ///
    /// Effect: The policy refuses what it matches until they are loaded. The check waits.
    ///
    /// Fix: If it lasts, make sure that the parameters can be listed. A conversion webhook that is
    /// down prevents that.
    #[strum(props(topic = "policies"))]
    PolicyParamNotSynced,
    /// Wrong: A policy's binding names a parameter object that does not exist.
    ///
    /// Effect: The policy refuses everything that it matches. This is a blocker.
    ///
    /// Fix: Create the object, or set `parameterNotFoundAction: Allow` in the binding.
    #[strum(props(topic = "policies"))]
    PolicyParamMissing,
    /// Wrong: A policy's parameter exists, but one API server does not find it. This happens to a
    /// built-in kind after the last policy that used it was deleted and created again.
    ///
    /// Effect: That server refuses what the policy matches. For a built-in kind, this blocker never
    /// heals.
    ///
    /// Fix: Restart that API server.
    #[strum(props(topic = "policies"))]
    PolicyParamCacheStuck,
    /// Wrong: An admission policy denies a request that the upgrade will make.
    ///
    /// Effect: That step of the upgrade would fail. This is a blocker.
    ///
    /// Fix: Exempt the request from the policy, or set the binding's `validationActions` to `Warn`
    /// during the upgrade.
    #[strum(props(topic = "policies"))]
    PolicyDenied,
    /// Wrong: An expression in a policy fails, often because it reads a field that the object
    /// lacks.
    ///
    /// Effect: The policy refuses the request, and that step of the upgrade would fail. This is a
    /// blocker.
    ///
    /// Fix: Correct the expression. Guard optional fields with `has()`.
    #[strum(props(topic = "policies"))]
    PolicyError,
    /// Wrong: An admission webhook denies a request that the upgrade will make.
    ///
    /// Effect: That step of the upgrade would fail. This is a blocker.
    ///
    /// Fix: Exempt the request, in the rule that the webhook enforces or in the webhook's
    /// configuration.
    #[strum(props(topic = "webhooks"))]
    WebhookDenied,
    /// Wrong: The API server cannot call a webhook that fails closed, or gets no valid answer from
    /// it.
    ///
    /// Effect: Every request that the webhook matches is refused. The check waits, because its Pods
    /// may be starting.
    ///
    /// Fix: Bring the webhook up, or set its `failurePolicy` to `Ignore` during the upgrade.
    #[strum(props(topic = "webhooks"))]
    WebhookUnreachable,
    /// Wrong: A webhook points at a Service that does not exist. This is typical after an
    /// uninstall.
    ///
    /// Effect: Every request that the webhook matches is refused. This is a blocker.
    ///
    /// Fix: Reinstall what served the webhook, or remove the webhook.
    #[strum(props(topic = "webhooks"))]
    WebhookServiceMissing,
    /// Wrong: A webhook's certificate does not match the `caBundle` in its configuration.
    ///
    /// Effect: Every request that the webhook matches is refused. The check waits, because an
    /// injector may be about to renew one of the two.
    ///
    /// Fix: If it lasts, renew the certificate or the `caBundle` yourself.
    #[strum(props(topic = "webhooks"))]
    WebhookUntrusted,
    /// Wrong: A webhook does not answer in time.
    ///
    /// Effect: kubeadm gives a request 10 seconds. A longer delay is a blocker, even with
    /// `failurePolicy: Ignore`. A shorter one is a warning.
    ///
    /// Fix: Repair the webhook, or lower its `timeoutSeconds`.
    #[strum(props(topic = "webhooks"))]
    WebhookSlow,
    /// Wrong: A namespace enforces a Pod Security level that a Pod of the upgrade does not meet.
    ///
    /// Effect: The Pod would never be created. This is a blocker.
    ///
    /// Fix: Lower the namespace's enforced level during the upgrade.
    #[strum(props(topic = "built_in"))]
    PodSecurityDenied,
    /// Wrong: A ResourceQuota is used up, has too little room for all that kubeadm creates, or
    /// demands limits that the Pod lacks.
    ///
    /// Effect: The upgrade could not create its objects. This is a blocker. The check waits for a
    /// quota that is only used up, because finished Jobs give their share back.
    ///
    /// Fix: Raise the quota. If it demands limits, add a LimitRange with defaults.
    #[strum(props(topic = "built_in"))]
    QuotaDenied,
    /// Wrong: A ResourceQuota is new, and its controller has not counted it yet.
    ///
    /// Effect: The quota refuses new objects until then. The check waits.
    ///
    /// Fix: If it lasts, check that kube-controller-manager runs.
    #[strum(props(topic = "built_in"))]
    QuotaNotReady,
    /// Wrong: A Pod of the upgrade is outside the bounds of a LimitRange.
    ///
    /// Effect: The Pod would never be created. This is a blocker.
    ///
    /// Fix: Give the LimitRange defaults that lie within its own bounds, or loosen it.
    #[strum(props(topic = "built_in"))]
    LimitRangeDenied,
    /// Wrong: A Pod's ServiceAccount does not exist.
    ///
    /// Effect: The Pod would not be created. This is a blocker. The check waits for the account
    /// `default`, which a controller creates.
    ///
    /// Fix: Create the ServiceAccount, or use another one.
    #[strum(props(topic = "built_in"))]
    ServiceAccountMissing,
    /// Wrong: A namespace does not exist, or is being deleted.
    ///
    /// Effect: Nothing can be created in it. This is a blocker.
    ///
    /// Fix: Create the namespace, or use another one.
    #[strum(props(topic = "built_in"))]
    NamespaceUnavailable,
    /// Wrong: The API server finds an object invalid, perhaps because a mutating webhook or policy
    /// changed it. For example, a mirror Pod may not refer to a Secret.
    ///
    /// Effect: The object would be refused. This is a blocker.
    ///
    /// Fix: Correct the field that the finding names, or exempt the object from the mutations that
    /// it lists.
    #[strum(props(topic = "built_in"))]
    ObjectInvalid,
    /// Wrong: The cluster does not serve the kind of one of your `probes`.
    ///
    /// Effect: That manifest would be refused. The check waits, because its operator may still be
    /// installing.
    ///
    /// Fix: Install the CRD, or correct the probe's `apiVersion` and `kind`.
    #[strum(props(topic = "built_in"))]
    ProbeKindMissing,
    /// Wrong: kubeadm runs a small Job before it upgrades, and no node can take that Job's Pod. The
    /// same code is used when a node cannot take the Pod of an upgrade Plan.
    ///
    /// Effect: kubeadm would fail with `[ERROR CreateJob]`, or the Plan would stall. If a node is
    /// merely NotReady, the check waits for it. If the nodes are tainted, cordoned or full, it
    /// stops at once. It is only a risk if the Pod might still run, for example once other Pods
    /// have ended.
    ///
    /// Fix: Free one of the nodes. The finding says what keeps the Pod off each.
    #[strum(props(topic = "kubeadm"))]
    JobUnschedulable,
    /// Wrong: A control-plane node is not Ready.
    ///
    /// Effect: kubeadm's preflight check `ControlPlaneNodesReady` would fail. The check waits for
    /// the node.
    ///
    /// Fix: If it lasts, check the kubelet, the container runtime and the network plugin there.
    #[strum(props(topic = "kubeadm"))]
    ControlPlaneNotReady,
    /// Wrong: The cluster has more control-plane Nodes than kubespray's group `kube_control_plane`
    /// has hosts.
    ///
    /// Effect: From release 2.30, kubespray waits for the two numbers to agree, and fails after it
    /// has drained the first node. This is a risk.
    ///
    /// Fix: Add the host to the inventory, or remove its Node.
    #[strum(props(topic = "kubeadm"))]
    ControlPlaneNotInInventory,
    /// Wrong: A control-plane node shows no Pod for its API server. Usually a policy refused that
    /// Pod just after a restart.
    ///
    /// Effect: kubeadm reads the node's address from that Pod, and would fail with `failed to
    /// getAPIEndpoint`. The check waits, but the kubelet can take three minutes to try again, which
    /// is longer than the default `timeout`.
    ///
    /// Fix: Raise `timeout`. If it lasts, the `writes` check or that kubelet's log shows what
    /// refuses the Pod.
    #[strum(props(topic = "kubeadm"))]
    MirrorPodMissing,
    /// Wrong: The controller manager or the scheduler has stopped renewing its Lease.
    ///
    /// Effect: kubeadm's health-check Job would never run. The check waits for a new leader.
    ///
    /// Fix: If it lasts, read that component's log. If it runs without leader election, delete the
    /// leftover Lease.
    #[strum(props(topic = "kubeadm"))]
    LeaderLeaseStale,
    /// Wrong: The API servers run different minor versions.
    ///
    /// Effect: Nothing fails because of this, and it is normal in the middle of an upgrade. It is a
    /// warning.
    ///
    /// Fix: Finish that upgrade before you start the next.
    #[strum(props(topic = "kubeadm"))]
    VersionSkew,
    /// Wrong: A policy that fails closed takes its parameters from a custom resource, and matches
    /// writes of the upgrade.
    ///
    /// Effect: For up to 30 seconds after each API server starts, the policy may refuse those
    /// writes. The role's gates wait that out, so this is normally a warning. It is a risk under
    /// [the kubespray guard](kubespray.md#guard-without-editing-kubespray), if the policy matches a
    /// step that has no gate there.
    ///
    /// Fix: Exclude those writes in the policy's own `matchConstraints`, or keep the parameters in
    /// a ConfigMap. The binding's selectors and `matchConditions` do not help.
    #[strum(props(topic = "hazards"))]
    RestartWindow,
    /// Wrong: A policy as in [restart_window](#restart_window) also matches RBAC objects or, on the
    /// way to 1.33, IPAddresses.
    ///
    /// Effect: A starting API server writes such objects, and exits if it cannot. Waiting does not
    /// help. This is a risk.
    ///
    /// Fix: Before any restart, exclude `rbac.authorization.k8s.io` from the policy. For
    /// IPAddresses, exclude `networking.k8s.io`.
    #[strum(props(topic = "hazards"))]
    RestartWindowBlocksStartup,
    /// Wrong: A webhook fails closed, and no ready Pod stands behind its Service.
    ///
    /// Effect: Every request that it matches fails already. This is a risk if [an upgrade makes
    /// such requests](reference/checks.md#hazards), and otherwise a warning.
    ///
    /// Fix: Bring its Pods up, or remove the webhook.
    #[strum(props(topic = "hazards"))]
    WebhookNoEndpoints,
    /// Wrong: A webhook that fails closed must admit its own Pods.
    ///
    /// Effect: If all of those Pods are ever gone at once, none can start again. This is a risk.
    ///
    /// Fix: Exclude the webhook's own namespace in its `namespaceSelector`.
    #[strum(props(topic = "hazards"))]
    WebhookGatesItself,
    /// Wrong: A webhook that fails closed matches the Leases in `kube-system` or `kube-node-lease`.
    ///
    /// Effect: While the webhook is down, leaders step down and nodes turn NotReady. This is a
    /// risk.
    ///
    /// Fix: Take Leases out of the webhook's rules.
    #[strum(props(topic = "hazards"))]
    WebhookGatesLeases,
    /// Wrong: Every certificate in a webhook's `caBundle` expires within 30 days.
    ///
    /// Effect: From then on, every request that the webhook matches fails. This is a warning. It is
    /// a risk in the last day, if an upgrade makes such requests.
    ///
    /// Fix: Renew the CA and the `caBundle` before the upgrade.
    #[strum(props(topic = "hazards"))]
    WebhookCaExpiring,
    /// Wrong: A PodDisruptionBudget allows no eviction even when all its Pods are healthy, as with
    /// one replica and `minAvailable: 1`. The code is also used when a budget's Pods cannot be
    /// counted, and when [an operator](reference/drains.md#operators) that holds a budget cannot
    /// release it.
    ///
    /// Effect: The drain would never finish. This is a blocker, and the check stops at once. If an
    /// operator owns the budget, the check waits, because some operators tighten a budget only
    /// while they recover.
    ///
    /// Fix: Add a replica, or loosen the budget. If an operator holds it, do what the finding says
    /// for that operator.
    #[strum(props(topic = "drain"))]
    PdbUnsatisfiable,
    /// Wrong: A PodDisruptionBudget allows no eviction at present, because some of its Pods are
    /// missing or not ready.
    ///
    /// Effect: The drain would hang until those Pods are ready, so the check blocks and waits for
    /// them. It is only a warning if the upgrade will first uncordon the node that they wait for.
    ///
    /// Fix: Repair the Pods that the finding names.
    #[strum(props(topic = "drain"))]
    PdbExhausted,
    /// Wrong: Two PodDisruptionBudgets select the same Pod.
    ///
    /// Effect: Kubernetes refuses to evict such a Pod, so the drain would never finish. This is a
    /// blocker.
    ///
    /// Fix: Narrow one budget's selector, or delete it.
    #[strum(props(topic = "drain"))]
    PdbOverlap,
    /// Wrong: [A known operator](reference/drains.md#operators), such as Longhorn, keeps a budget
    /// at zero on purpose.
    ///
    /// Effect: The operator normally releases the budget during the drain, so this is a routine
    /// warning. It is a risk if the operator cannot be found, if the other replicas are on cordoned
    /// nodes, or if it waits for jobs or game servers to end.
    ///
    /// Fix: For the warning, do nothing. For a risk, start the operator, uncordon a replica's node,
    /// or let the work end first.
    #[strum(props(topic = "drain"))]
    PdbOperatorHeld,
    /// Wrong: A webhook or a policy denies a Pod's eviction.
    ///
    /// Effect: The drain would fail or hang. This is a blocker, and the check waits only if the
    /// answer is 429. It is a warning if [a known operator](reference/drains.md#operators) denies
    /// on purpose and then moves the Pod itself.
    ///
    /// Fix: Exempt the Pods from that webhook or policy, or move them yourself.
    #[strum(props(topic = "drain"))]
    EvictionDenied,
    /// Wrong: One node, or one batch of nodes, holds every ready Pod of a webhook that fails
    /// closed.
    ///
    /// Effect: After that drain, every request that the webhook matches fails until it is back.
    /// This is a blocker if it must admit its own replacement or the upgrade's writes, and cannot
    /// come back in time. It is a risk if it may, and a warning if the upgrade does not need it.
    ///
    /// Fix: Run a replica on another node first, or exclude those requests from the webhook.
    #[strum(props(topic = "drain"))]
    DrainRemovesWebhook,
    /// Wrong: A drain will have to wait, either for replacements under a budget or for a Pod with a
    /// long grace period. The code is also used when a Plan's time limits do not fit together.
    ///
    /// Effect: The drain is slow, which is a warning. It is a risk if the drain's timeout may run
    /// out. It is a blocker if a Plan's timeout ends before the first eviction, as one without a
    /// unit does.
    ///
    /// Fix: Spread the Pods over more nodes, or allow more time. Under kubespray, write
    /// `drain_timeout` in seconds, such as `600s`.
    #[strum(props(topic = "drain"))]
    DrainMayTimeOut,
    /// Wrong: A Plan's drain settings do not allow for a Pod on the node: one with no controller,
    /// with an `emptyDir`, or from a DaemonSet. Or its timeout is not a duration.
    ///
    /// Effect: `kubectl drain` would refuse to start. This is a blocker. It is a risk for a
    /// DaemonSet from another API group, such as Kruise's, which only kubectl before 1.34 refuses.
    ///
    /// Fix: Change the Plan's `spec.drain` as the finding says, or remove the Pod.
    #[strum(props(topic = "drain"))]
    DrainRefused,
    /// Wrong: A Pod is still terminating after its grace period, because of a finalizer or a silent
    /// kubelet.
    ///
    /// Effect: The drain would wait for it without end. The check blocks and waits.
    ///
    /// Fix: Repair the controller that owns the finalizer, or the node.
    #[strum(props(topic = "drain"))]
    PodStuckTerminating,
    /// Wrong: A name in `nodes` is not a Node of this cluster, or `node_selector` matches no Node.
    ///
    /// Effect: That node's drain cannot be checked. This is a blocker. For a host of kubespray's
    /// inventory it is a risk, because kubespray upgrades that host without draining it.
    ///
    /// Fix: Use the names and labels that `kubectl get nodes --show-labels` shows. In an inventory,
    /// set the host's `kube_override_hostname`.
    #[strum(props(topic = "drain"))]
    NodeMissing,
    /// Wrong: A node that a Plan has yet to upgrade has a taint that the Plan's Pod does not
    /// tolerate.
    ///
    /// Effect: The Pod would stay Pending, and the Plan would stall. This is a blocker. The check
    /// waits if the taint comes from a condition of the node, such as NotReady.
    ///
    /// Fix: Add the toleration from the finding to the Plan's `spec.tolerations`, or repair the
    /// node.
    #[strum(props(topic = "plans"))]
    PlanTaintNotTolerated,
    /// Wrong: A Plan [has stopped moving, or has a fault](reference/k3s.md#plans) that keeps the
    /// controller from carrying it out.
    ///
    /// Effect: The remaining nodes would never be upgraded. This is a blocker.
    ///
    /// Fix: Correct what the finding names. After a failed Job, remove the cause and delete the
    /// Job, and the controller makes a new one.
    #[strum(props(topic = "plans"))]
    PlanStalled,
    /// Wrong: A webhook that may act on a dry run matches some evictions, so [they were not
    /// tried](reference/drains.md#eviction-webhooks). The code is also used when a webhook exempts
    /// the dry run, but not the real eviction.
    ///
    /// Effect: The webhook might deny the real eviction. This is a risk. For Gatekeeper it is a
    /// warning, unless a constraint matches evictions.
    ///
    /// Fix: If you know that the webhook changes nothing on a dry run, name it in
    /// `ask_eviction_webhooks`. Otherwise read its rules, and waive the finding.
    #[strum(props(topic = "drain"))]
    EvictionNotTried,
    /// Wrong: A check could not read or try something that it needs, most often because a request
    /// was forbidden.
    ///
    /// Effect: A fault in that part would go unseen, so this is a risk. It is a blocker if
    /// `timeout` ran out before the checks were done.
    ///
    /// Fix: Remove the cause that the report gives beside the check. For a forbidden request, grant
    /// [these roles](rbac.yaml). After a timeout, raise `timeout`.
    #[strum(props(topic = "any"))]
    CheckIncomplete,
    /// Wrong: This build of admission_ready does not know the target version.
    ///
    /// Effect: A flag or feature gate that the target has removed would go unseen. This is a risk.
    ///
    /// Fix: Use a newer build. If there is none, read the target's release notes and waive the
    /// finding.
    #[strum(props(topic = "any"))]
    TargetUnknown,
    /// Wrong: The target, or a Plan's version, is two or more minor versions ahead of the cluster.
    ///
    /// Effect: kubeadm refuses that even with `--force`, and K3s and RKE2 do not support it. This
    /// is a blocker.
    ///
    /// Fix: Upgrade one minor version at a time.
    #[strum(props(topic = "versions"))]
    UpgradeSkipsMinor,
    /// Wrong: The target, or a Plan's version, is older than what runs.
    ///
    /// Effect: The cluster would be downgraded. kubeadm can go back as far as one minor version, so
    /// that is a risk. Going further back is a blocker, and so is nearly every downgrade of K3s or
    /// RKE2.
    ///
    /// Fix: Correct the version. To undo an upgrade, restore a snapshot of etcd.
    #[strum(props(topic = "versions"))]
    UpgradeGoesBack,
    /// Wrong: The kubeadm in `kubeadm_version` does not suit the target or the cluster, or the
    /// target is a pre-release.
    ///
    /// Effect: kubeadm would refuse to upgrade. This is a blocker, unless `kubeadm_force` is set
    /// and `--force` skips the refusal. A pre-release is a risk, because kubeadm takes one only
    /// with a flag.
    ///
    /// Fix: Install the kubeadm of the target version.
    #[strum(props(topic = "versions"))]
    KubeadmVersionMismatch,
    /// Wrong: A kubelet is more than three minor versions behind the target, is ahead of an API
    /// server, or reports a version that cannot be read.
    ///
    /// Effect: kubeadm would refuse to upgrade, which is a blocker. It is a warning under
    /// `kubeadm_force`, on K3s and RKE2, and for a kubelet that is ahead.
    ///
    /// Fix: Upgrade that node first, or delete its Node if the machine is gone.
    #[strum(props(topic = "versions"))]
    KubeletVersionSkew,
    /// Wrong: kubeadm cannot migrate this CoreDNS. It is missing, kubeadm does not know its image's
    /// tag, or the Corefile has a plugin that kubeadm does not support.
    ///
    /// Effect: kubeadm's preflight would fail, even with `--force`, and even under kubespray. This
    /// is a blocker, or a risk where it is not known what this kubeadm accepts.
    ///
    /// Fix: Change what the finding names. Or tell kubeadm to ignore the preflight checks that it
    /// names, and list them in `kubeadm_ignore_preflight_errors`.
    #[strum(props(topic = "versions"))]
    CorednsRefused,
    /// Wrong: The upgrade takes etcd to a new minor version from an older patch than etcd's makers
    /// advise, or skips a minor version. The code is also used when kubeadm would mistake a
    /// sidecar's tag for etcd's.
    ///
    /// Effect: Neither kubeadm, K3s nor RKE2 checks that step. It is a risk if the cluster meets [a
    /// known fault of etcd](reference/checks.md#etcds-version), and otherwise a warning.
    ///
    /// Fix: Take a snapshot, and first bring every member to the version that the finding names.
    #[strum(props(topic = "versions"))]
    EtcdVersionRisk,
    /// Wrong: The target, or its kubeadm, is a patch release with [a known
    /// fault](reference/bad-releases.md), and this cluster meets the fault's condition.
    ///
    /// Effect: It is a blocker if the upgrade would fail, and a risk if it would do other harm. It
    /// is a warning if the target has no patch number, or if the condition can be seen only in
    /// part.
    ///
    /// Fix: Upgrade to the patch release that the finding names.
    #[strum(props(topic = "versions"))]
    TargetKnownBad,
    /// Wrong: Some nodes run containerd 1.x, which the target deprecates, or a CRI-O that is more
    /// than two minor versions behind.
    ///
    /// Effect: The upgrade goes through, but leaves those nodes on a runtime that is deprecated or
    /// not supported. This is a warning.
    ///
    /// Fix: Upgrade the runtime before the kubelet, or with it.
    #[strum(props(topic = "versions"))]
    RuntimeVersionRisk,
    /// Wrong: Since an API server last started, a client has asked it for an API that the target no
    /// longer serves.
    ///
    /// Effect: The upgrade goes through, and that client then gets 404. This is a warning.
    ///
    /// Fix: Find the client in the audit log, and move it to a newer API. The finding remains until
    /// that server restarts.
    #[strum(props(topic = "versions"))]
    ApiRemoved,
    /// Wrong: The ConfigMap `kubeadm-config` or `kubelet-config` does not exist, or one of
    /// kubeadm's ConfigMaps lacks its key.
    ///
    /// Effect: kubeadm would stop before its preflight checks. This is a blocker.
    ///
    /// Fix: Restore the ConfigMap, or store it again with `kubeadm init phase upload-config`.
    #[strum(props(topic = "config"))]
    KubeadmConfigMissing,
    /// Wrong: The new kubeadm cannot use its configuration. A ConfigMap may have bad YAML, an old
    /// API version or a field of the wrong type. On a node, a file that kubeadm needs may be
    /// missing or malformed, or the Node may name no CRI socket.
    ///
    /// Effect: kubeadm would fail, and on a node perhaps only halfway through. This is a blocker.
    /// It is a risk if kubeadm would only drop a kubelet flag, or if kubespray may supply the file.
    ///
    /// Fix: Correct the ConfigMap, file or annotation that the finding names.
    #[strum(props(topic = "config"))]
    KubeadmConfigRefused,
    /// Wrong: A feature gate is set that the new version refuses. It was removed, is locked to the
    /// other value, is newer than `--emulated-version`, or needs another feature gate that is off.
    ///
    /// Effect: The new program would exit as it starts, and kubeadm's preflight does not look for
    /// this. It is a blocker. It is a risk if the upgrade may drop the setting anyway, and a
    /// warning if it will.
    ///
    /// Fix: Remove the feature gate from the place that the finding names. Under kubespray, remove
    /// it from the inventory, and also from `kubeadm-config` if it is there. kubespray writes the
    /// other ConfigMaps anew.
    #[strum(props(topic = "config"))]
    FeatureGateRefused,
    /// Wrong: A program is given a flag, an admission plugin, a `--runtime-config` key or an
    /// `--emulated-version` that its new version refuses. The code is also used for a stray word
    /// among the kubelet's flags.
    ///
    /// Effect: The new program would exit as it starts. This is a blocker. It is a risk if the
    /// upgrade may drop the setting anyway, and a warning if it will.
    ///
    /// Fix: Remove the setting from the place that the finding names.
    #[strum(props(topic = "config"))]
    FlagRemoved,
    /// Wrong: A static Pod runs with a flag, a mount, a variable or another edit that
    /// `kubeadm-config` lacks.
    ///
    /// Effect: kubeadm writes the manifest anew, so the edit would be lost. This is a risk. It is a
    /// blocker for the API server's encryption provider, without which encrypted Secrets cannot be
    /// read. It is a warning if the edit does not matter, or [a kubeadm
    /// patch](reference/checks.md#kubeadm-patches) brings it back.
    ///
    /// Fix: Store the edit in `kubeadm-config`, in a kubeadm patch, or in kubespray's inventory.
    #[strum(props(topic = "config"))]
    ManifestEditLost,
    /// Wrong: The target release of K3s or RKE2 brings a Traefik or a containerd that does not
    /// accept [your settings for it](reference/k3s.md#traefik-and-containerd).
    ///
    /// Effect: The setting would be ignored, or the component would fail. This is a risk. It is a
    /// warning for a containerd template that only extends the stock one.
    ///
    /// Fix: Rewrite the setting as the finding says.
    #[strum(props(topic = "config"))]
    BundledSettingLost,
    /// Wrong: The node runs cgroup v1, which the kubelet refuses by default from 1.35.
    ///
    /// Effect: The new kubelet would exit as it starts, and kubeadm's preflight would fail. This is
    /// a blocker.
    ///
    /// Fix: Boot the node with cgroup v2. Or set `failCgroupV1: false`, tell kubeadm to ignore
    /// `SystemVerification`, and list that in `kubeadm_ignore_preflight_errors`.
    #[strum(props(topic = "host"))]
    CgroupV1Refused,
    /// Wrong: Two files in the folder of static Pods define the same Pod. A forgotten `.bak` file
    /// is the usual cause.
    ///
    /// Effect: The kubelet loads both, so the old copy may win over the upgraded one. This is a
    /// blocker for the API server and etcd, and usually a risk for other Pods.
    ///
    /// Fix: Move the copy out of the folder.
    #[strum(props(topic = "host"))]
    StaticPodDuplicate,
    /// Wrong: A static Pod refers to a Secret, a ConfigMap or another API object, which the kubelet
    /// refuses from 1.34. Or its manifest cannot be decoded.
    ///
    /// Effect: The kubelet would not run the Pod. This is a blocker. It is a warning if kubeadm
    /// rewrites that manifest first, or if the file is a stray one that holds no Pod.
    ///
    /// Fix: Give the Pod what it needs in `hostPath` volumes, or correct the file.
    #[strum(props(topic = "host"))]
    StaticPodRefused,
    /// Wrong: One of the node's certificates has expired.
    ///
    /// Effect: The upgrade, or a program that it restarts, would fail to connect. This is a
    /// blocker. It is a warning if the upgrade renews the certificate before it needs it.
    ///
    /// Fix: Renew the certificate as the finding says.
    #[strum(props(topic = "host"))]
    CertificateExpired,
    /// Wrong: A certificate that the upgrade does not renew expires within 30 days.
    ///
    /// Effect: What uses it will stop working on that day. This is a warning, and a risk in the
    /// last day.
    ///
    /// Fix: Renew the certificate as the finding says.
    #[strum(props(topic = "host"))]
    CertificateExpiring,
    /// Wrong: The certificate in `kubelet.conf` belongs to an administrator or to another node.
    ///
    /// Effect: kubeadm finds the Node by the name in that certificate, so it would not find this
    /// one. This is a blocker.
    ///
    /// Fix: Issue a certificate for `system:node:NAME`, with the command in the finding.
    #[strum(props(topic = "host"))]
    KubeletIdentityWrong,
    /// Wrong: `/etc/kubernetes/tmp` has too little room for kubeadm's backups, which include a copy
    /// of local etcd's data.
    ///
    /// Effect: kubeadm would fail while it makes them. This is a blocker if they do not fit, a risk
    /// if less than 100 MiB would be left, and otherwise a warning.
    ///
    /// Fix: Make room. The backups of earlier upgrades stay in that folder until you remove them.
    #[strum(props(topic = "host"))]
    DiskSpaceLow,
    /// Wrong: On a K3s or RKE2 server, a CA, a key or a password file is newer than its copy in the
    /// datastore.
    ///
    /// Effect: If the two differ, the server refuses to start. The check cannot read the encrypted
    /// copy, so this is a risk.
    ///
    /// Fix: Restart that server by itself before you upgrade. If it refuses to start, move the file
    /// away and start it again.
    #[strum(props(topic = "host"))]
    CredentialNewerThanDatastore,
    /// Wrong: An argument that K3s or RKE2 passes to the control plane names a file that the node
    /// lacks.
    ///
    /// Effect: That program would exit at its next start. This is a blocker.
    ///
    /// Fix: Restore the file, or remove the argument.
    #[strum(props(topic = "host"))]
    NamedFileMissing,
    /// Wrong: A control-plane Pod or an etcd member is not ready.
    ///
    /// Effect: The upgrade takes another one away. This is a blocker if [that would lose the API or
    /// etcd's quorum](reference/checks.md#health), or if kubeadm would fail. Otherwise it is a
    /// risk. The check waits for the member.
    ///
    /// Fix: Repair that member first. If the upgrade is itself the repair, waive the finding.
    #[strum(props(topic = "health"))]
    ControlPlaneDegraded,
    /// Wrong: etcd's database is close to its quota.
    ///
    /// Effect: At the quota every write fails, although dry runs still pass. This is a warning from
    /// 80%, and a risk from 90%. It is a blocker from 98%, if etcd's Pods show the quota.
    ///
    /// Fix: Defragment each member and disarm the alarm, or raise the quota.
    #[strum(props(topic = "health"))]
    EtcdNearlyFull,
    /// Wrong: An aggregated API, such as that of metrics-server, does not answer.
    ///
    /// Effect: Discovery is incomplete, and namespaces cannot finish being deleted. This is a
    /// warning.
    ///
    /// Fix: Start what serves the API, or delete the APIService if it is left over.
    #[strum(props(topic = "health"))]
    ApiServiceUnavailable,
    /// Wrong: A DaemonSet or Deployment in `kube-system` has fewer ready Pods than it should.
    ///
    /// Effect: The upgrade may be blamed for this fault, so it is a warning. It is a risk for a
    /// network plugin that fails on a Ready node, and for CoreDNS or kube-proxy with no ready Pod,
    /// because evicted Pods may then not come back.
    ///
    /// Fix: Repair it before the upgrade.
    #[strum(props(topic = "health"))]
    AddonNotReady,
    /// Wrong: A node is not Ready.
    ///
    /// Effect: Its drain or its upgrade may hang. This is a risk if the node is to be upgraded, and
    /// otherwise a warning.
    ///
    /// Fix: Check its kubelet, or delete the Node if the machine is gone.
    #[strum(props(topic = "health"))]
    NodeNotReady,
    /// Wrong: A Plan's `nodeSelector` matches no node, for example because it uses the old `master`
    /// label.
    ///
    /// Effect: The Plan does nothing. This is a blocker if it upgrades K3s or RKE2, and an older
    /// node would be left without any Plan. Otherwise it is a warning.
    ///
    /// Fix: Correct the selector.
    #[strum(props(topic = "plans"))]
    PlanSelectsNothing,
    /// Wrong: Two Plans that upgrade K3s or RKE2 select the same node.
    ///
    /// Effect: Both run there, in no set order. If neither has run yet, this is a blocker when
    /// their versions differ, and a risk when they agree. Otherwise it is a warning.
    ///
    /// Fix: Narrow one selector, or delete one Plan.
    #[strum(props(topic = "plans"))]
    PlanOverlap,
    /// Wrong: A Plan's `prepare` step waits for something that will never happen. The Plan that it
    /// names does not exist, the Plans wait for each other, or no Plan brings every server to its
    /// version.
    ///
    /// Effect: The Plan's Jobs would wait without end. This is a blocker.
    ///
    /// Fix: Name the servers' Plan in the `prepare` step, and make sure that it upgrades every
    /// server to the same version.
    #[strum(props(topic = "plans"))]
    PlanWaitsInVain,
    /// Wrong: system-upgrade-controller has no ready Pod, or does not watch the Plan's namespace.
    ///
    /// Effect: Nothing would carry the Plan out. This is a blocker, or a warning if the Plan has no
    /// node left to upgrade.
    ///
    /// Fix: Start the controller, or move the Plan into its namespace.
    #[strum(props(topic = "plans"))]
    PlanControllerDown,
    /// Wrong: During the rolling drain, a budget will wait for a replacement Pod that cannot be
    /// ready until the drained nodes are uncordoned.
    ///
    /// Effect: The drain would hang, wherever the scheduler puts the Pods. This is a blocker. If
    /// the `drain` check is not run, this code also reports a budget that holds its Pod from the
    /// start.
    ///
    /// Fix: Take the cure that the finding names: a lower `serial`, another order of nodes, an
    /// uncordon or a looser budget.
    #[strum(props(topic = "rollout"))]
    RolloutDeadlock,
    /// Wrong: Admission refuses the Pod that a controller would create in place of an evicted one.
    /// For example, the namespace was made `restricted` after the old Pods started.
    ///
    /// Effect: The evicted Pods would not come back, which is a risk. It is a blocker if a budget
    /// would then hold the drain for good.
    ///
    /// Fix: Change the workload so that its Pods are admitted, or loosen the rule that refuses
    /// them.
    #[strum(props(topic = "rollout"))]
    ReplacementRefused,
    /// Wrong: The rolling drain may hang. That depends on where the scheduler puts the Pods, or on
    /// something that [the simulation does not
    /// cover](reference/drains.md#what-the-simulation-does-not-cover). The code is also used when
    /// one batch holds every replica of a Longhorn volume, or every Pod of CoreDNS.
    ///
    /// Effect: The upgrade may stop halfway, with nodes cordoned. This is a risk. For CoreDNS it is
    /// a warning, because names fail to resolve only until a replacement is ready.
    ///
    /// Fix: Lower `serial`, or loosen the budget. Or drain one node as a trial, see its Pods come
    /// back, and waive the finding.
    #[strum(props(topic = "rollout"))]
    RolloutAtRisk,
    /// Wrong: An evicted Pod has no other node to go to.
    ///
    /// Effect: It stays down until its node is uncordoned, which is a warning. It is a risk if the
    /// Pod will probably have no room even after the last uncordon.
    ///
    /// Fix: Make room for it on another node, or waive the finding if the downtime is acceptable.
    #[strum(props(topic = "rollout"))]
    PodFitsNowhere,
    /// Wrong: A Pod with no controller runs on a node that will be drained, or may be preempted by
    /// a replacement.
    ///
    /// Effect: The Pod would be deleted, and nothing would create it again. This is a risk.
    ///
    /// Fix: Run it under a controller, or save its manifest and create it again afterwards. If it
    /// does not matter, waive the finding.
    #[strum(props(topic = "rollout"))]
    PodNotReplaced,
    /// Wrong: After the upgrade, an API server, a control-plane Pod, a kubelet or kube-proxy is not
    /// at the target version, or is not ready.
    ///
    /// Effect: The upgrade is not finished, so the check blocks and waits. It is a warning for a
    /// kubelet that is only at a later patch.
    ///
    /// Fix: Finish the upgrade on that node.
    #[strum(props(topic = "upgraded"))]
    NotUpgraded,
    /// Wrong: A node is still cordoned after the upgrade.
    ///
    /// Effect: No new Pods are scheduled there. This is a warning.
    ///
    /// Fix: Uncordon it. If it is meant to stay cordoned, name it in `undrained`.
    #[strum(props(topic = "upgraded"))]
    NodeLeftCordoned,
    /// Wrong: The upgrade has made no progress for longer than `--stall`, and nothing in the
    /// cluster shows why. Only `watch` and `serve` give this code.
    ///
    /// Effect: The upgrade stays half done. Whatever drives it has probably failed, or is waiting
    /// for an answer.
    ///
    /// Fix: Read the output of kubespray, kubeadm or the controller, and start it again.
    #[strum(props(topic = "upgraded"))]
    UpgradeStalled,
    /// Wrong: A [waiver](reference/waivers.md) is past its `until`.
    ///
    /// Effect: The findings that it covered count again. This finding itself is a warning.
    ///
    /// Fix: Give the waiver a later date, or remove it.
    #[strum(props(topic = "any"))]
    WaiverExpired,
    /// Wrong: A [waiver](reference/waivers.md) matches no finding of this run.
    ///
    /// Effect: It has no effect. It may hold a typing mistake, or its fault may be gone. This is a
    /// warning.
    ///
    /// Fix: Correct the waiver, or remove it.
    #[strum(props(topic = "any"))]
    WaiverUnused,
    /// Wrong: An [add-on](reference/addons.md) runs at a version that its makers do not support on
    /// the target.
    ///
    /// Effect: It often works all the same, so this is a warning.
    ///
    /// Fix: The finding says whether to upgrade the add-on first, to upgrade it only afterwards, or
    /// to replace it.
    #[strum(props(topic = "addons"))]
    AddonUnsupported,
    /// Wrong: An add-on is [known to break](reference/addons.md#known-breaks) on the target, and
    /// this cluster meets the conditions for that.
    ///
    /// Effect: The add-on would stop working. This is a risk. It is a blocker if your own table
    /// says so, and this upgrade causes the break.
    ///
    /// Fix: Do what the finding says. Usually that is to upgrade the add-on first.
    #[strum(props(topic = "addons"))]
    AddonBreaks,
}

/// What may come of a warning, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Harm {
    /// Of the control plane, or of data.
    Loss,
    FailedUpgrade,
    NotKnown,
    Downtime,
    Delay,
    Later,
}

impl Code {
    pub(crate) fn docs(self) -> String {
        format!("docs/codes.md#{self}")
    }

    pub(crate) fn harm(self) -> Harm {
        use Code::*;
        match self {
            RestartWindowBlocksStartup
            | WebhookGatesItself
            | WebhookGatesLeases
            | EtcdNearlyFull
            | EtcdVersionRisk
            | ControlPlaneDegraded
            | CertificateExpired
            | ManifestEditLost
            | PodNotReplaced => Harm::Loss,
            CheckIncomplete | TargetUnknown | EvictionNotTried => Harm::NotKnown,
            PodFitsNowhere | DrainRemovesWebhook | AddonNotReady | ApiServiceUnavailable => {
                Harm::Downtime
            }
            AddonUnsupported => Harm::Downtime,
            DrainMayTimeOut | PdbOperatorHeld | WebhookSlow => Harm::Delay,
            ApiRemoved | RuntimeVersionRisk | CertificateExpiring | WebhookCaExpiring
            | WaiverExpired | WaiverUnused => Harm::Later,
            _ => Harm::FailedUpgrade,
        }
    }

    /// These always say that a server which had to answer did not.
    pub(crate) fn can_be_waived(self) -> bool {
        use Code::*;
        !matches!(
            self,
            ApiNotReady | ApiThrottled | ApiTimeout | UnrecognizedAnswer
        )
    }

    /// Something was not judged.
    pub(crate) fn is_a_gap(self) -> bool {
        matches!(self, Self::CheckIncomplete | Self::TargetUnknown)
    }

    /// The API server, or the way to it, gave no verdict.
    pub(crate) fn is_about_the_server(self) -> bool {
        use Code::*;
        matches!(
            self,
            ApiUnreachable
                | ApiNotReady
                | ApiThrottled
                | ApiTimeout
                | TlsUntrusted
                | Unauthenticated
                | RbacDenied
                | UnrecognizedAnswer
                | CheckIncomplete
        )
    }

    /// A policy's or webhook's own verdict, which may depend on who asks.
    pub(crate) fn is_plain_denial(self) -> bool {
        matches!(
            self,
            Self::PolicyDenied | Self::PolicyError | Self::WebhookDenied
        )
    }

    /// A verdict on the object sent, where an outage would refuse any object.
    pub(crate) fn is_about_the_object(self) -> bool {
        self.is_plain_denial()
            || matches!(
                self,
                Self::PodSecurityDenied
                    | Self::QuotaDenied
                    | Self::LimitRangeDenied
                    | Self::ObjectInvalid
            )
    }
}
