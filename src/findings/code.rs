//! The stable names of findings. A code's comment is its manual: `make docs` puts it into
//! docs/codes.md, under its topic. New codes go at the end.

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
    /// No connection, or one that broke. Unknown. Check the address and that kube-apiserver runs. For
    /// a server that was only discovered this is a risk, since a firewall may close it to this host.
    #[strum(props(topic = "server"))]
    ApiUnreachable,
    /// The server is starting, shutting down, or has lost etcd. Transient. A starting server also
    /// forbids everything for a moment. The evidence lists the `/readyz` checks that fail.
    #[strum(props(topic = "server"))]
    ApiNotReady,
    /// Priority and fairness answers 429, also when the request is sent again. Transient. If it
    /// lasts, find the client that fills the queues.
    #[strum(props(topic = "server"))]
    ApiThrottled,
    /// No answer in time, and no webhook explains it. Unknown. Check etcd and the node's load.
    #[strum(props(topic = "server"))]
    ApiTimeout,
    /// The server's certificate does not verify, or it refuses ours. Unknown. Check that the
    /// kubeconfig is this cluster's, and `kubeadm certs check-expiration`. A risk for a server that
    /// was only discovered.
    #[strum(props(topic = "server"))]
    TlsUntrusted,
    /// The server answers 401. Permanent if `/readyz` is 200 without credentials. Renew the token
    /// or certificate.
    #[strum(props(topic = "server"))]
    Unauthenticated,
    /// The caller may not send a dry run, or a ServiceAccount may not do its part of the upgrade.
    /// Permanent. For the caller, use the upgrade's own kubeconfig, or grant [these
    /// roles](rbac.yaml).
    #[strum(props(topic = "server"))]
    RbacDenied,
    /// None of the others, such as a gateway's HTML page, or its 404 for a kind that the server
    /// has. Unknown. The evidence shows it as it came.
    #[strum(props(topic = "server"))]
    UnrecognizedAnswer,
    /// The policy's `paramKind` is served, but this API server's admission has not noticed yet.
    /// Transient: each server looks again every 30 s. To prevent it, see
    /// [restart_window](#restart_window).
    #[strum(props(topic = "policies"))]
    PolicyParamKindStale,
    /// The same words, but the kind or its version is not served. Permanent. Install the CRD,
    /// correct the `paramKind`, or delete the policy's bindings.
    #[strum(props(topic = "policies"))]
    PolicyParamKindMissing,
    /// The server has not loaded the parameters. Transient if they can be read; unknown if not, as
    /// when their conversion webhook is down.
    #[strum(props(topic = "policies"))]
    PolicyParamNotSynced,
    /// The binding names a parameter that does not exist. Permanent. Create it, or set
    /// `parameterNotFoundAction: Allow`.
    #[strum(props(topic = "policies"))]
    PolicyParamMissing,
    /// The server finds no parameter, yet it exists. This happens to a built-in kind after its last
    /// policy was deleted and created again. Permanent for those kinds: restart that one API
    /// server. Unknown for a CRD.
    #[strum(props(topic = "policies"))]
    PolicyParamCacheStuck,
    /// The policy says no. That holds also when its message imitates an outage, which reading the
    /// policy shows. Permanent. Exempt the request, or set the binding's `validationActions` to
    /// `Warn` for the upgrade.
    #[strum(props(topic = "policies"))]
    PolicyDenied,
    /// An expression fails, often on a field that is absent. Permanent. Guard the field with
    /// `has()`.
    #[strum(props(topic = "policies"))]
    PolicyError,
    /// The webhook says no, with whatever HTTP status or words. Permanent. Exempt the request.
    #[strum(props(topic = "webhooks"))]
    WebhookDenied,
    /// The server cannot call it, or gets no valid review. Transient while its Service has Pods
    /// that have only just begun to start; otherwise unknown. Bring it up, or set `failurePolicy:
    /// Ignore` for the upgrade.
    #[strum(props(topic = "webhooks"))]
    WebhookUnreachable,
    /// Its Service does not exist, typically after an uninstall. Permanent. Reinstall it, or remove
    /// the webhook.
    #[strum(props(topic = "webhooks"))]
    WebhookServiceMissing,
    /// Its `caBundle` does not vouch for its certificate. Unknown, because an injector may be about
    /// to renew either. If none is, renew them yourself.
    #[strum(props(topic = "webhooks"))]
    WebhookUntrusted,
    /// It does not answer in time. Even with `failurePolicy: Ignore` this blocks when it outlasts
    /// the 10 s that kubeadm gives a request; a shorter delay is a warning. Unknown. Repair it, or
    /// lower `timeoutSeconds`.
    #[strum(props(topic = "webhooks"))]
    WebhookSlow,
    /// The namespace enforces a Pod Security level that the Pod does not meet. Permanent. Lower the
    /// level for the upgrade.
    #[strum(props(topic = "built_in"))]
    PodSecurityDenied,
    /// A ResourceQuota is used up (unknown, as finished Jobs give their share back), allows none, or
    /// wants limits that the Pod lacks (both permanent). It may also have too little room for [all that
    /// kubeadm creates](checks.md#quotas). Raise it, or add a LimitRange with defaults.
    #[strum(props(topic = "built_in"))]
    QuotaDenied,
    /// The quota controller has not counted a new quota yet. Transient. If it lasts, check
    /// kube-controller-manager.
    #[strum(props(topic = "built_in"))]
    QuotaNotReady,
    /// The Pod is outside a LimitRange's bounds. Permanent. Give the LimitRange defaults within
    /// them.
    #[strum(props(topic = "built_in"))]
    LimitRangeDenied,
    /// The Pod's ServiceAccount does not exist. Transient for `default`, which a controller
    /// creates; otherwise permanent.
    #[strum(props(topic = "built_in"))]
    ServiceAccountMissing,
    /// The namespace does not exist or is being deleted. Permanent.
    #[strum(props(topic = "built_in"))]
    NamespaceUnavailable,
    /// The object fails validation, perhaps because a mutation broke it: a mirror Pod, for one, may
    /// not refer to a Secret. Permanent. The message names the mutating webhooks and policies that
    /// match.
    #[strum(props(topic = "built_in"))]
    ObjectInvalid,
    /// A probe's kind is not served. Unknown, as its operator may still be installing. Otherwise
    /// correct the probe.
    #[strum(props(topic = "built_in"))]
    ProbeKindMissing,
    /// No Ready, uncordoned Linux node takes the Pod of kubeadm's Job, or a node does not take [the
    /// Pod of a Plan](k3s.md#the-job-and-its-pod). The message gives each node's reason. Free a node,
    /// or remove what keeps the Pod off. It is permanent, but a node that is held back only by its
    /// conditions is waited for: transient for 15 minutes, then unknown. It is only a risk when
    /// kubeadm's Pod could also land on an untainted Windows node, when a mutation suspends that Job
    /// or gates its Pod, and when a Plan's Pod only waits for Pods that end by themselves.
    #[strum(props(topic = "kubeadm"))]
    JobUnschedulable,
    /// A control-plane node is not Ready, which fails kubeadm's `ControlPlaneNodesReady`. Transient
    /// for 15 minutes, then unknown. Check its kubelet.
    #[strum(props(topic = "kubeadm"))]
    ControlPlaneNotReady,
    /// The cluster has more control-plane Nodes than kubespray's group `kube_control_plane` has
    /// hosts. From release 2.30, kubespray waits until the two numbers are equal, and fails after it
    /// has drained the first node. A risk. Add the host to the inventory, or remove its Node.
    #[strum(props(topic = "kubeadm"))]
    ControlPlaneNotInInventory,
    /// A Ready control-plane node has mirror Pods for other components, and none for its API
    /// server. kubeadm reads the node's address from that Pod, and without it fails with `failed to
    /// getAPIEndpoint`. Transient: a stale policy refused it after a restart, and the kubelet can
    /// take three minutes to try again, which is longer than the default `timeout`. If it lasts,
    /// the `writes` check or that kubelet's log shows what refuses it.
    #[strum(props(topic = "kubeadm"))]
    MirrorPodMissing,
    /// The controller-manager's or the scheduler's Lease is no longer being renewed, so no Job
    /// would run. A leader whose clock is wrong is alive while its renewals arrive. Transient for
    /// five minutes, then unknown. Read that component's log. If it runs without leader election,
    /// delete the leftover Lease.
    #[strum(props(topic = "kubeadm"))]
    LeaderLeaseStale,
    /// The API servers run different minor versions. A warning, and normal in the middle of an
    /// upgrade. Finish that one before starting the next.
    #[strum(props(topic = "kubeadm"))]
    VersionSkew,
    /// A bound, fail-closed policy with CRD parameters matches writes of the upgrade, and can
    /// refuse them for 30 s after each API server starts. Exclude them in the policy's own
    /// `matchConstraints`: the binding's selectors and actions, and `matchConditions`, make no
    /// difference. Parameters in a ConfigMap avoid it too. It is no risk where a gate waits it out.
    /// Under [the no-edit guard](kubespray.md#no-edit), whose only gate is before the uncordon, it
    /// is a risk if it matches kubeadm's Job, that Job's Pod, or the Nodes that kubespray labels or taints.
    #[strum(props(topic = "hazards"))]
    RestartWindow,
    /// Such a policy also matches RBAC objects. A starting API server writes its bootstrap roles,
    /// and exits if it cannot, so no waiting helps. Before any restart, exclude
    /// `rbac.authorization.k8s.io` from the policy. On the way to 1.33 the same holds for
    /// IPAddresses, in `networking.k8s.io`. Always a risk.
    #[strum(props(topic = "hazards"))]
    RestartWindowBlocksStartup,
    /// Nothing ready stands behind its Service, so everything that it matches fails now. Bring it
    /// up or remove it. A risk if [an upgrade can meet it](checks.md#hazards).
    #[strum(props(topic = "hazards"))]
    WebhookNoEndpoints,
    /// It must admit its own Pods. Once all are gone, none can start. A risk. Exclude its namespace.
    #[strum(props(topic = "hazards"))]
    WebhookGatesItself,
    /// It sits on the Leases in `kube-system` or `kube-node-lease`. While it is down, leaders step
    /// down and nodes turn NotReady. A risk. Take Leases out of its rules.
    #[strum(props(topic = "hazards"))]
    WebhookGatesLeases,
    /// Every certificate in its `caBundle` expires within 30 days. Renew them first. A risk if that is
    /// within a day, and [an upgrade can meet the webhook](checks.md#hazards).
    #[strum(props(topic = "hazards"))]
    WebhookCaExpiring,
    /// The budget would allow no eviction even with all its Pods healthy. Permanent. Add a replica or
    /// loosen it. Unknown if an operator owns the budget, since some tighten theirs while they recover.
    /// This is also the code for an [operator](drains.md#operators) that cannot give way, such as
    /// Postgres with no replica, an operator that is down, or one that still holds the budget 15
    /// minutes after the cordon; and for a budget whose Pods the controller cannot count.
    #[strum(props(topic = "drain"))]
    PdbUnsatisfiable,
    /// The budget is used up by Pods that are not ready, which are named, or missing; or its status is
    /// out of date. Transient, but unknown once one of those Pods has a container that cannot run, or
    /// has failed to start for 15 minutes. Repair those Pods. Only a warning if `rollout` finds that an
    /// [uncordon](rollout.md#a-resumed-upgrade) mends it in time.
    #[strum(props(topic = "drain"))]
    PdbExhausted,
    /// Two budgets select one Pod, which can then never be evicted. Permanent. Narrow or delete
    /// one.
    #[strum(props(topic = "drain"))]
    PdbOverlap,
    /// An [operator](drains.md#operators) holds the budget at zero and releases it during the drain. A
    /// [routine](reports.md#what-is-routine) warning. It is a risk if the operator is not found, if
    /// the other replicas are on cordoned nodes, or if it waits for jobs or game servers to end.
    #[strum(props(topic = "drain"))]
    PdbOperatorHeld,
    /// A webhook or policy denies the eviction. Permanent; unknown if it answers 429, which asks
    /// kubectl to retry. Exempt the Pods or move them yourself. A warning for the
    /// [operators](drains.md#operators) that deny on purpose, as long as that operator runs.
    #[strum(props(topic = "drain"))]
    EvictionDenied,
    /// One node, or one batch of the rollout, holds every ready Pod of a webhook that fails closed. A
    /// permanent blocker if that webhook must admit its own replacement or the upgrade's writes, and
    /// cannot come back on another node; a risk if it can, or if it only
    /// [may have to](drains.md#a-drain-that-removes-a-webhook); otherwise a warning. Run
    /// a replica elsewhere first. While one is starting elsewhere, this is waited out.
    #[strum(props(topic = "drain"))]
    DrainRemovesWebhook,
    /// A warning: the node holds more Pods of a budget than may go at once, a grace period outlasts
    /// the drain's timeout, or a Plan's time limits contradict each other. Spread those Pods, or
    /// allow more time. It is a risk where [the time may run out](drains.md#time). It blocks when [a
    /// Plan's timeout](k3s.md#the-drain) is over before the first eviction, as with a bare number.
    /// Under kubespray, [write `drain_timeout` in seconds](kubespray.md#what-stops-the-upgrade): one
    /// such as `10m` counts as two minutes.
    #[strum(props(topic = "drain"))]
    DrainMayTimeOut,
    /// A Plan's `kubectl drain` would refuse to start: a Pod has no controller, an emptyDir or a
    /// DaemonSet that the Plan's settings do not allow for, or the timeout is no duration. Permanent.
    /// Change the Plan's `spec.drain`. Only a risk for a Pod of another DaemonSet kind, such as
    /// Kruise's: only kubectl before 1.34 needs `force` for it.
    #[strum(props(topic = "drain"))]
    DrainRefused,
    /// A Pod is past its grace period, held by a finalizer, which is named and has had two seconds
    /// to go, or by a kubelet that has been silent for 10 s more. Unknown. Repair the finalizer's
    /// controller or the node.
    #[strum(props(topic = "drain"))]
    PodStuckTerminating,
    /// A name in `nodes` is no Node, or `node_selector` matches none. Permanent. Use the names and
    /// labels that `kubectl get nodes --show-labels` shows.
    #[strum(props(topic = "drain"))]
    NodeMissing,
    /// A node that the Plan has yet to upgrade has a taint that its Pod does not tolerate.
    /// Permanent, and the remedy has the toleration to paste; for the taints of node conditions
    /// transient for 15 minutes, then unknown.
    #[strum(props(topic = "plans"))]
    PlanTaintNotTolerated,
    /// The Plan is [not moving](k3s.md#stalled-plans), or [the controller would not carry it
    /// out](k3s.md#what-the-controller-refuses). It is permanent for a fault in the Plan, after a
    /// failed Job and with a taint in the way; otherwise unknown. The remedy says what to correct,
    /// or has the steps to retry or to skip the node.
    #[strum(props(topic = "plans"))]
    PlanStalled,
    /// A risk: a webhook that is not known to honour dry runs may match these evictions, so
    /// [none was sent](drains.md#which-evictions-are-sent). Their budgets were judged as they are
    /// stored. It is also given for a webhook whose `matchConditions` exempt only the dry run. For
    /// Gatekeeper it is no risk unless a constraint matches evictions.
    #[strum(props(topic = "drain"))]
    EvictionNotTried,
    /// Something that a check rests on could not be read or tried, most often for want of [a
    /// right](rbac.yaml). A risk. It blocks when
    /// `timeout` came while the servers were still answering: raise that, or name fewer `nodes`. It
    /// also names a discovered API server that was not contacted, because `insecure-skip-tls-verify`
    /// leaves no way to verify it.
    #[strum(props(topic = "any"))]
    CheckIncomplete,
    /// `target_version` is outside [the release tables](releases.md), so what it refuses was not
    /// judged. A risk. Use a build that knows that release.
    #[strum(props(topic = "any"))]
    TargetUnknown,
    /// The target is two or more minors above an API server, or a Plan's version is that far above
    /// the cluster's. Permanent. kubeadm refuses that even with `--force`, and K3s and RKE2 do not
    /// support it. Upgrade one minor at a time.
    #[strum(props(topic = "versions"))]
    UpgradeSkipsMinor,
    /// The target is older than an API server, or a Plan's version is older than its nodes'.
    /// Permanent. kubeadm goes back by patches or by one minor, so there that is a risk; further
    /// back, and on K3s and RKE2, it blocks. Correct the version. To undo an upgrade, restore a
    /// snapshot of etcd.
    #[strum(props(topic = "versions"))]
    UpgradeGoesBack,
    /// `kubeadm_version` does not suit the target or the cluster. Permanent. Install the kubeadm of
    /// the target's version. What `--force` skips is a warning under `kubeadm_force`. A pre-release
    /// as the target, which kubeadm takes only with a flag, is a risk. See [the
    /// path](versions.md#the-path).
    #[strum(props(topic = "versions"))]
    KubeadmVersionMismatch,
    /// A kubelet is more than three minors behind the target, or its Node has no version that
    /// kubeadm can parse. Permanent. Upgrade or remove the node first. A warning under
    /// `kubeadm_force`, on K3s and RKE2, and for a kubelet that is ahead of an API server.
    #[strum(props(topic = "versions"))]
    KubeletVersionSkew,
    /// kubeadm's preflight will refuse CoreDNS: it is missing, its image's tag is one that this
    /// kubeadm does not know, or the Corefile has a plugin or option that it cannot migrate.
    /// Permanent. Change that, or have kubeadm ignore the checks that the finding names, and list
    /// them in `kubeadm_ignore_preflight_errors`: then it is a warning. It is a risk where [the
    /// tables cannot be sure](versions.md#coredns).
    #[strum(props(topic = "versions"))]
    CorednsRefused,
    /// kubeadm, [K3s or RKE2](k3s.md#embedded-etcd) will take etcd to a new minor, from a patch below
    /// the one that etcd advises, or over a minor. None of them checks that. It is a risk where [a known fault](versions.md#etcd) can occur,
    /// and otherwise a warning. It also says where kubeadm would take a sidecar's tag for etcd's.
    /// Take a snapshot, and bring every member to the advised version first.
    #[strum(props(topic = "versions"))]
    EtcdVersionRisk,
    /// The target, or its kubeadm, is a release with [a known fault](versions.md#bad-releases), and
    /// this cluster meets that fault's condition. Permanent. It blocks if the upgrade would fail, and
    /// is a risk if it would do other harm. It only warns if the target has no patch number, or if
    /// part of the condition cannot be seen. Take the patch release that the finding names.
    #[strum(props(topic = "versions"))]
    TargetKnownBad,
    /// Nodes run containerd 1.x, which the target deprecates, or a CRI-O more than two minors
    /// behind the target. A warning. Upgrade the runtime before or with the kubelet.
    #[strum(props(topic = "versions"))]
    RuntimeVersionRisk,
    /// Since it started, this API server was asked for an API that the target no longer serves. A
    /// warning: the upgrade goes through, and that client then gets 404. Find it in the audit log,
    /// and move it to a newer API. The finding stays until the server restarts.
    #[strum(props(topic = "versions"))]
    ApiRemoved,
    /// The ConfigMap `kubeadm-config` or `kubelet-config` does not exist, or [one of kubeadm's
    /// ConfigMaps](config.md#what-kubeadm-must-read) lacks its key. kubeadm stops before its
    /// preflight. A permanent blocker: restore it, or store it again with `kubeadm init phase
    /// upload-config`.
    #[strum(props(topic = "config"))]
    KubeadmConfigMissing,
    /// The new kubeadm [cannot read](config.md#what-kubeadm-must-read) `kubeadm-config`,
    /// `kubelet-config` or `kube-proxy`: bad YAML, an API version that it does not take, a field of
    /// the wrong type, or a stale `kubernetesVersion`. A permanent blocker: edit the ConfigMap.
    /// Unknown fields pass. `host` gives it for [a node's file that kubeadm cannot
    /// read](host.md#what-kubeadm-reads), for a Node that names no CRI socket, and for [a file that
    /// the stored configuration names](host.md#files-that-the-stored-configuration-names) and the
    /// node lacks.
    #[strum(props(topic = "config"))]
    KubeadmConfigRefused,
    /// A program of the target version will exit over a feature gate that is gone, is locked to the
    /// other value, is newer than `--emulated-version`, or needs a gate that is off. kubeadm's
    /// preflight does not look. [`config`](config.md#what-the-new-programs-refuse) finds it in the
    /// stored configuration, and [`host`](host.md) in a node's own files. Under kubespray both also
    /// look in the inventory. A permanent blocker, but a risk where the upgrade may not start the
    /// program with it, and a warning where it will not. Remove the gate.
    #[strum(props(topic = "config"))]
    FeatureGateRefused,
    /// A program of the target version will exit over a flag, an admission plugin, a
    /// `--runtime-config` key or an `--emulated-version` that it does not take, or over a word that
    /// is neither a flag nor a flag's value. [`config`](config.md#what-the-new-programs-refuse) finds
    /// it in the stored configuration, and [`host`](host.md) among a node's kubelet flags. A
    /// permanent blocker, but a risk where the upgrade may not start the program with it, and a
    /// warning where it will not. Remove it.
    #[strum(props(topic = "config"))]
    FlagRemoved,
    /// A static Pod runs with a flag, a mount, a variable, a container or another edit that
    /// `kubeadm-config` lacks, so [the upgrade will drop it](config.md#what-the-upgrade-drops). That
    /// is a risk. It blocks for the API server's encryption provider or its KMS socket, without which
    /// encrypted data cannot be read. Store it in the ClusterConfiguration, in a kubeadm patch, or in
    /// kubespray's inventory. It is no risk if [a patch on the node](config.md#patches) brings it back,
    /// if the target refuses it, or if it is a default or a log level.
    #[strum(props(topic = "config"))]
    ManifestEditLost,
    /// The target release of K3s or RKE2 brings [a Traefik](k3s.md#traefik) or [a
    /// containerd](k3s.md#containerd) that does not take your own settings for it. A risk, or a
    /// warning for a template that only extends the stock one. Rewrite the setting as the finding says.
    #[strum(props(topic = "config"))]
    BundledSettingLost,
    /// The node runs cgroup v1, alone or as a hybrid, and the target's kubelet [exits on
    /// that](host.md#cgroup-v1). Permanent. Boot the node with cgroup v2, or set `failCgroupV1: false`
    /// and have kubeadm ignore `SystemVerification`.
    #[strum(props(topic = "host"))]
    CgroupV1Refused,
    /// Two files among the [static Pod manifests](host.md#static-pods) define one Pod, as a `.bak`
    /// does, and the kubelet loads both. A permanent blocker for the API server and etcd, otherwise a
    /// risk, unless the two are the same and not kubeadm's. Move the copy out of the folder.
    #[strum(props(topic = "host"))]
    StaticPodDuplicate,
    /// A [static Pod](host.md#static-pods) refers to a Secret, a ConfigMap or another API object, so
    /// the target's kubelet will not run it; or its manifest cannot be decoded. Permanent; a warning if
    /// kubeadm writes that manifest anew first, or if a file other than kubeadm's four holds no Pod at
    /// all. Give the Pod files of the node instead.
    #[strum(props(topic = "host"))]
    StaticPodRefused,
    /// One of [the node's certificates](host.md#certificates) has expired. A permanent blocker, but a
    /// warning if the upgrade can do without it until it renews it. The remedy says how to renew it.
    #[strum(props(topic = "host"))]
    CertificateExpired,
    /// A warning: a certificate that [the upgrade does not renew](host.md#certificates) ends within 30
    /// days. It is a risk if it ends within a day.
    #[strum(props(topic = "host"))]
    CertificateExpiring,
    /// The certificate in `kubelet.conf` is [not this
    /// node's](host.md#whose-certificate-is-in-kubeletconf), but an admin's or another node's.
    /// Permanent. Issue one for `system:node:NAME`.
    #[strum(props(topic = "host"))]
    KubeletIdentityWrong,
    /// [kubeadm's backups](host.md#room-for-backups), with local etcd's data, do not fit in
    /// `/etc/kubernetes/tmp`. Permanent; a risk if less than 100 MiB would be left. Move old backups
    /// away.
    #[strum(props(topic = "host"))]
    DiskSpaceLow,
    /// A server of K3s or RKE2 has [a CA, a key or a password file](k3s.md#credentials) that was
    /// written after the datastore's copy. If the two differ, the server refuses to start. A risk,
    /// since that copy is encrypted and is not read. Restart that server by itself before you upgrade.
    #[strum(props(topic = "host"))]
    CredentialNewerThanDatastore,
    /// An argument that K3s or RKE2 [hands to the control plane](k3s.md#flags-and-gates) names a file
    /// that the node lacks, so that program exits at its next start. A permanent blocker. Restore the
    /// file, or take the argument out.
    #[strum(props(topic = "host"))]
    NamedFileMissing,
    /// A control-plane Pod or etcd member is not ready. It [blocks](health.md#the-control-plane)
    /// where upgrading the next node would lose the API or etcd's quorum, or kubeadm would fail;
    /// otherwise it is a risk. Transient for 15 minutes, then unknown. Repair that member first.
    #[strum(props(topic = "health"))]
    ControlPlaneDegraded,
    /// etcd's file is near [its quota](health.md#etcds-size), at which every write fails while dry
    /// runs pass. A warning from 80%, a risk from 90%, and a blocker from 98% if etcd's Pods show the
    /// quota. Permanent. Defragment each member and disarm the alarm, or raise the quota.
    #[strum(props(topic = "health"))]
    EtcdNearlyFull,
    /// An aggregated API, such as metrics-server's, does not answer, so discovery is incomplete and
    /// namespaces cannot finish being deleted. A warning. Bring it up, or delete the APIService if
    /// it is left over.
    #[strum(props(topic = "health"))]
    ApiServiceUnavailable,
    /// A DaemonSet or Deployment in `kube-system` has fewer ready Pods than it wants. A warning, and
    /// a risk for a network plugin that fails on a Ready node, and for
    /// CoreDNS or kube-proxy with no ready Pod. Repair it first, so that its fault is
    /// not taken for the upgrade's.
    #[strum(props(topic = "health"))]
    AddonNotReady,
    /// A node is not Ready. A risk if it is to be upgraded, and otherwise a warning. Transient for 15
    /// minutes, then unknown. Check its kubelet, or delete the Node if the machine is gone.
    #[strum(props(topic = "health"))]
    NodeNotReady,
    /// The Plan's `nodeSelector` matches no node, as when it names the old `master` label. It
    /// blocks if the Plan is for K3s or RKE2 and an older node is left that no other Plan upgrades;
    /// otherwise it is a warning. Permanent. Correct the selector.
    #[strum(props(topic = "plans"))]
    PlanSelectsNothing,
    /// Two Plans for K3s or RKE2 select one node. It blocks if both are yet to run there, with
    /// different versions, and is a risk if both are yet to run with the same; otherwise it is a
    /// warning. Permanent. Narrow a selector, or delete one Plan.
    #[strum(props(topic = "plans"))]
    PlanOverlap,
    /// The Plan's [`prepare` step](k3s.md#mistakes) would never end: the Plan that it names does
    /// not exist, the waits form a circle, or no Plan brings every server to its version.
    /// Permanent; unknown while a channel or a restarting server may catch up. Correct the name, or
    /// the servers' Plan.
    #[strum(props(topic = "plans"))]
    PlanWaitsInVain,
    /// system-upgrade-controller has no ready Pod, or none watches the Plan's namespace. A warning
    /// if the Plan has no node left to upgrade. Permanent if it is scaled to zero or watches
    /// another namespace. Start it, or move the Plan.
    #[strum(props(topic = "plans"))]
    PlanControllerDown,
    /// [The rolling drain](rollout.md) hangs whatever the scheduler chooses: a budget waits for a Pod
    /// that cannot be ready before the uncordon. Permanent; unknown if a node that is down, or the
    /// budget's operator, may change that. The remedy has the smallest cure: an uncordon, a lower
    /// `serial`, another order or a wider budget. Without the `drain` check, it also stands for [a
    /// budget that holds its Pod already](#drains).
    #[strum(props(topic = "rollout"))]
    RolloutDeadlock,
    /// Admission refuses the Pod that a controller would make in place of an evicted one. It blocks
    /// if a budget then holds the drain for good, and is otherwise a risk, since those Pods will not
    /// come back. Its outlook is the refusal's, and the remedy first names the workload to mend.
    #[strum(props(topic = "rollout"))]
    ReplacementRefused,
    /// The rolling drain may hang. That depends on where the scheduler puts Pods, or on something
    /// that is [not modelled](rollout.md#what-is-not-modelled); the finding says which. It also
    /// stands for a batch that holds every replica of a Longhorn volume. A risk. It is only a warning
    /// for a batch that holds every Pod of CoreDNS.
    #[strum(props(topic = "rollout"))]
    RolloutAtRisk,
    /// An evicted Pod has no other node to go to, and stays down until the uncordon. That is a note,
    /// and a risk if it is likely to lack one even after the last uncordon. Make room for it, or waive this.
    #[strum(props(topic = "rollout"))]
    PodFitsNowhere,
    /// A Pod on a node to be drained has no controller, so `--force` destroys it for good; or a
    /// replacement may preempt such a Pod. A risk. Save it, or give it a controller.
    #[strum(props(topic = "rollout"))]
    PodNotReplaced,
    /// An API server, a control-plane Pod, a kubelet or kube-proxy is [not at the
    /// target](upgrade.md#the-hour-after), or not ready there. Unknown, so it is waited out. Finish
    /// the upgrade on that node. A warning for a kubelet that is ahead by patches alone.
    #[strum(props(topic = "upgraded"))]
    NotUpgraded,
    /// A node is still cordoned. A warning. Uncordon it, or name it in `undrained` if it was so before.
    #[strum(props(topic = "upgraded"))]
    NodeLeftCordoned,
    /// The upgrade has made no progress for longer than `--stall`, and nothing in the cluster shows
    /// why. Whatever drives it has probably failed, or waits for an answer. Read its output, and
    /// start it again. Only `watch` and `serve` give this code.
    #[strum(props(topic = "upgraded"))]
    UpgradeStalled,
    /// A [waiver](reports.md#waivers) is past its `until`, so what it covered counts again. A
    /// warning. Give it a later date, or take it out.
    #[strum(props(topic = "any"))]
    WaiverExpired,
    /// A [waiver](reports.md#waivers) matches no finding. A warning. Correct it, or take it out.
    #[strum(props(topic = "any"))]
    WaiverUnused,
    /// An [add-on](addons.md) runs at a version that its makers do not support on the target. A
    /// warning that is no risk, since it often works all the same. The remedy says whether to
    /// upgrade it first, to upgrade it only afterwards, or to replace it.
    #[strum(props(topic = "addons"))]
    AddonUnsupported,
    /// An add-on is [known to break](addons.md#known-breaks) on the target, and the cluster meets
    /// the conditions for that. A risk; it blocks if its table says so and this upgrade brings the
    /// break about. Permanent. The remedy is the table's.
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
