---
DOCUMENTATION:
  module: admission_ready
  short_description: Wait until a Kubernetes cluster will really accept its upgrade
  version_added: 0.1.0
  author: The admission_ready contributors
  description:
    - After an API server restarts, policies and webhooks can refuse writes while C(/readyz) says
      all is well. This module sends, as server-side dry runs, what an upgrade is about to send.
      It waits out refusals that heal, and names the cause and remedy of those that do not.
    - The checks are repeated, a round at a time, until one round meets no blocker.
    - It stores nothing in the cluster, and sends no eviction that may reach a webhook which is not
      known to honour dry runs.
  notes:
    - The module is a binary. The target needs neither Python nor kubectl (C(async) needs Python),
      but its temporary folder must not be mounted C(noexec).
    - Write a duration with units, as in V(2m30s) or V(250ms). A bare number counts seconds.
  attributes:
    check_mode:
      description: Does exactly the same work in check mode.
      support: full
    diff_mode:
      description: Changes nothing, so there is no difference to show.
      support: none
    async:
      description: Can run in the background with C(async).
      support: full
  options:
    # generated: options
    kubeconfig:
      description: >-
        The kubeconfig file, or several joined by ':'. The module also takes a list of paths, or
        the kubeconfig itself as a dict or as text. In a Pod, the command falls back on the
        ServiceAccount. The manual says which credentials and proxies work. Default: as kubectl
        finds it, then kubeadm's, K3s's and RKE2's.
      type: raw
    context:
      description: >-
        The context to use from the kubeconfig. Default: the current one.
      type: str
    api_servers:
      description: >-
        Which API servers to ask besides the kubeconfig's: 'all', 'kubeconfig' or URLs. C(all)
        adds every server that the cluster lists, and can be combined with URLs. C(kubeconfig)
        adds none. A server that cannot be reached is a blocker if you named it, and a risk if
        it was only discovered.
      default: [all]
      type: list
      elements: str
    checks:
      description: >-
        The checks to run. C(all) runs every check except C(host) and C(upgraded), and skips
        those that do not apply to the cluster. The list may be empty if you give C(probes).
        Default: C(kubeadm); with C(target_version), C(all).
      type: list
      elements: str
      choices:
        kubeadm: >-
          Will kubeadm's health-check Job be admitted, and can it run?
        writes: >-
          Will the upgrade's other writes, such as to Nodes, be admitted?
        hazards: >-
          Will a policy or a webhook get in the way once something restarts?
        drain: >-
          Can each node be drained?
        plans: >-
          Can the Plans of system-upgrade-controller finish?
        versions: >-
          Do kubeadm, the kubelets, CoreDNS and etcd allow this step?
        config: >-
          Will the new version start with the stored configuration?
        host: >-
          Do this node's own files suit the new version?
        health: >-
          Are the control plane, etcd, the system's Pods and the nodes healthy?
        rollout: >-
          Will all the drains finish, one batch of nodes after another?
        upgraded: >-
          Afterwards, is everything at the new version, and is every node Ready?
        addons: >-
          Do the makers of your add-ons support the new version?
        all: >-
          Every check except C(host) and C(upgraded).
    probes:
      description: >-
        Manifests of your own that the cluster must also admit, sent as dry runs. The module
        takes them as dicts or YAML text. They may be of any kind, and may exist already. See
        probes.
      type: list
      elements: raw
    namespace:
      description: >-
        The namespace for kubeadm's health-check Job, and for probes that name none.
      default: kube-system
      type: str
    kubeadm_version:
      description: >-
        The version of kubeadm that will run the upgrade. It must suit the target. It decides
        which health-check Job is tried, and which CoreDNS is accepted. Put it in quotes,
        because YAML reads C(1.30) as C(1.3). Default: C(target_version), else the API server's.
      type: str
    image:
      description: >-
        The image of kubeadm's health-check Job. Default: pause, from C(imageRepository) in
        C(kubeadm-config).
      type: str
    kubeadm_ignore_preflight_errors:
      description: >-
        The preflight errors that kubeadm is told to ignore; their findings become warnings.
        C(CreateJob) covers the health-check Job and its Pod, and C(ControlPlaneNodesReady) the
        control-plane nodes. C(CoreDNSUnsupportedPlugins) and C(CoreDNSMigration) cover CoreDNS,
        C(SystemVerification) covers kubeadm's refusal of cgroup v1, and C(all) covers them all.
      type: list
      elements: str
    nodes:
      description: >-
        The nodes that will be drained, in the order of the upgrade. The C(drain) check judges
        each node as if it alone were drained, and C(rollout) judges them one after another.
        C(upgraded) waits for their kubelets. Default: every node, by name.
      type: list
      elements: str
    drain_timeout:
      description: >-
        How long each drain may take, as in kubectl drain --timeout.
      type: raw
    drain_grace_period:
      description: >-
        How long each Pod gets to stop, as in kubectl drain --grace-period. Default: each Pod's
        own.
      type: raw
    drain_pod_selector:
      description: >-
        Which Pods the drain evicts, as in kubectl drain --pod-selector.
      type: str
    timeout:
      description: >-
        How long the whole run may take, including all waiting. Default: C(2m); with C(retries),
        their pauses and a minute for each round.
      type: raw
    retries:
      description: >-
        How many times to check again after a round that failed. A round that passes does not
        count. Default: no limit.
      type: int
    delay:
      description: >-
        The pause after a round that failed. Default: C(250ms); with C(retries), C(5s).
      type: raw
    successes:
      description: >-
        How many rounds must pass in a row. Those rounds follow each other without a pause, each
        on new connections.
      default: 1
      type: int
    fail_fast:
      description: >-
        Stop waiting as soon as a blocker that will not heal is confirmed. If an API server is
        restarting, the run first waits up to a minute for it, so that the report is complete.
      default: true
      type: bool
    ignore:
      description: >-
        Codes whose findings become plain warnings, whatever their object. Prefer C(waive),
        which is narrower and records a reason. See the codes.
      type: list
      elements: str
    ask_eviction_webhooks:
      description: >-
        The names of eviction webhooks that you know to change nothing on a dry run. Some
        webhooks act on a dry run, so an eviction is not tried if an unknown webhook may match
        it.
      type: list
      elements: str
    strict:
      description: >-
        Fail when the verdict is unsure. With C(false), only a blocker fails the run, and no
        risk is waited for. See the verdict.
      default: true
      type: bool
    target_version:
      description: >-
        The version to upgrade to, such as 1.34, 1.34.3 or v1.34.3+k3s1. The short flag is
        C(--to). Put it in quotes, because YAML reads C(1.30) as C(1.3). Without it, the rules
        that need a target are skipped, and the C(upgraded) check cannot run.
      type: str
    kubeadm_force:
      description: >-
        Whether kubeadm will run with --force; what that flag skips becomes a warning.
      default: false
      type: bool
    host_root:
      description: >-
        The folder in which the host check finds the node's etc and var.
      default: /
      type: str
    kubeadm_patches_dir:
      description: >-
        The folder on each control-plane node that kubeadm gets as --patches. The C(host) check
        reads it, so that C(config) can tell a patch from an edit by hand. Default: the one that
        a kubeadm configuration on the node names, else C(/etc/kubernetes/patches).
      type: str
    cordoned_first:
      description: >-
        Nodes that will be cordoned before kubeadm runs. The C(kubeadm) check treats them as
        cordoned. The health-check Job then needs another node, unless every node is cordoned,
        in which case kubeadm skips it.
      type: list
      elements: str
    serial:
      description: >-
        How many workers are drained at once: a count, a percentage, or a list of them. It is
        read as Ansible reads C(serial), and gives the C(rollout) check its batches.
      default: [1]
      type: list
      elements: str
    undrained:
      description: >-
        Nodes that the upgrade neither cordons nor drains. Each still takes its place in a
        batch, and C(upgraded) does not report it if it stays cordoned.
      type: list
      elements: str
    node_selector:
      description: >-
        A label selector; only the nodes that match it are taken to be upgraded. It narrows
        C(nodes). A selector that matches no Node gives the finding C(node_missing).
      type: str
    read_only:
      description: >-
        Only read from the cluster, and send no dry runs. Budgets and the rollout are then
        judged from stored objects, and the report names each dry run that was not tried.
      default: false
      type: bool
    waive:
      description: >-
        Waivers, each of which accepts a finding by its code and object, and gives a reason. The
        module takes a list of dicts, or YAML text. See waivers.
      type: list
      elements: raw
    addon_tables:
      description: >-
        Your own tables of the Kubernetes versions that add-ons support. The module takes them
        as dicts or YAML text. A table with the name of a built-in one replaces it. See your own
        tables.
      type: list
      elements: raw
    # end

EXAMPLES: |
  - name: Wait until kubeadm's health-check Job would be admitted by every API server
    k8s_upgrade.preflight.admission_ready:
      kubeconfig: /etc/kubernetes/admin.conf
      successes: 3
    become: true

  - name: Learn whether this node will drain, before it is cordoned
    k8s_upgrade.preflight.admission_ready:
      checks: [drain]
      nodes: ["{{ inventory_hostname }}"]
      drain_timeout: 6m
    delegate_to: "{{ groups['kube_control_plane'] | first }}"
    become: true

  - name: Wait until cert-manager's webhook works
    k8s_upgrade.preflight.admission_ready:
      checks: []
      timeout: 5m
      probes:
        - apiVersion: cert-manager.io/v1
          kind: ClusterIssuer
          metadata:
            name: probe
          spec:
            selfSigned: {}

  - name: Look once at everything, without failing the play
    k8s_upgrade.preflight.admission_ready:
      checks: [kubeadm, writes, hazards, drain, plans]
      retries: 0
    register: preflight
    failed_when: false

  - name: Show what stands in the way
    ansible.builtin.debug:
      var: preflight.summary

RETURN:
  verdict:
    description: V(unsure) is a run with no blocker, but with a risk or with something that could not be judged.
    returned: always
    type: str
    choices: [ready, unsure, blocked]
  suggested_waivers:
    description: If the verdict is V(unsure), entries for O(waive) that would accept every risk.
    returned: always
    type: list
    elements: dict
  was_asked:
    description: What the verdict is a verdict on.
    returned: always
    type: dict
    contains:
      options:
        description: The options that were given, each as text. One that may hold a secret is counted or masked.
        type: dict
      node_versions:
        description: The names of the nodes, by their kubelet's version. Empty unless a check has read all Nodes.
        type: dict
  not_asked:
    description: The C(checks) that were left out, and a C(message) that says how to ask them. Null if there is nothing to say.
    returned: always
    type: dict
  ready:
    description: Whether to go on. The task fails when it is false. Without O(strict), it is true for an unsure run too.
    returned: always
    type: bool
  msg:
    description: What blocks or is in doubt, whether waiting helps, and what to do.
    returned: always
    type: str
  blockers:
    description: A line for each finding that blocks.
    returned: always
    type: list
    elements: str
  cluster:
    description: Its C(context), its kubeconfig's C(server) and its C(version). Null if no check asked a server.
    returned: always
    type: dict
  target_version:
    description: As it was given, or null.
    returned: always
    type: str
  checked_at:
    description: When the run ended, in UTC.
    returned: always
    type: str
  module_version:
    description: The release of this module.
    returned: always
    type: str
  waived:
    description: The findings that a waiver took out of RV(findings), each with its C(reason), its C(until), and its pattern as C(waiver).
    returned: always
    type: list
    elements: dict
  summary:
    description: Lines for people, with the verdict, every blocker, the warnings by cause, and each remedy.
    returned: always
    type: list
    elements: str
  elapsed:
    description: How long the run took, in seconds.
    returned: always
    type: float
  rounds:
    description: How many rounds ran.
    returned: always
    type: int
  checks:
    description: Each chosen check, and how it went.
    returned: always
    type: list
    elements: dict
    contains:
      name:
        description: As in O(checks), or V(probes).
        type: str
      status:
        description: V(incomplete) is a check that could not judge everything, V(skipped) one that does not apply.
        type: str
        choices: [passed, failed, incomplete, skipped]
  servers:
    description: The API servers that were asked.
    returned: always
    type: list
    elements: dict
    contains:
      url:
        description: Its address.
        type: str
      version:
        description: Its Kubernetes version, if it told.
        type: str
      ready:
        description: Whether it passed the last round.
        type: bool
  findings:
    description: What the last round found.
    returned: always
    type: list
    elements: dict
    contains:
      code:
        description: The cause, by a stable name. The collection's C(docs/codes.md) explains each.
        type: str
        choices:
          # generated: codes
          - api_unreachable
          - api_not_ready
          - api_throttled
          - api_timeout
          - tls_untrusted
          - unauthenticated
          - rbac_denied
          - unrecognized_answer
          - policy_param_kind_stale
          - policy_param_kind_missing
          - policy_param_not_synced
          - policy_param_missing
          - policy_param_cache_stuck
          - policy_denied
          - policy_error
          - webhook_denied
          - webhook_unreachable
          - webhook_service_missing
          - webhook_untrusted
          - webhook_slow
          - pod_security_denied
          - quota_denied
          - quota_not_ready
          - limit_range_denied
          - service_account_missing
          - namespace_unavailable
          - object_invalid
          - probe_kind_missing
          - job_unschedulable
          - control_plane_not_ready
          - control_plane_not_in_inventory
          - mirror_pod_missing
          - leader_lease_stale
          - version_skew
          - restart_window
          - restart_window_blocks_startup
          - webhook_no_endpoints
          - webhook_gates_itself
          - webhook_gates_leases
          - webhook_ca_expiring
          - pdb_unsatisfiable
          - pdb_exhausted
          - pdb_overlap
          - pdb_operator_held
          - eviction_denied
          - drain_removes_webhook
          - drain_may_time_out
          - drain_refused
          - pod_stuck_terminating
          - node_missing
          - plan_taint_not_tolerated
          - plan_stalled
          - eviction_not_tried
          - check_incomplete
          - target_unknown
          - upgrade_skips_minor
          - upgrade_goes_back
          - kubeadm_version_mismatch
          - kubelet_version_skew
          - coredns_refused
          - etcd_version_risk
          - target_known_bad
          - runtime_version_risk
          - api_removed
          - kubeadm_config_missing
          - kubeadm_config_refused
          - feature_gate_refused
          - flag_removed
          - manifest_edit_lost
          - bundled_setting_lost
          - cgroup_v1_refused
          - static_pod_duplicate
          - static_pod_refused
          - certificate_expired
          - certificate_expiring
          - kubelet_identity_wrong
          - disk_space_low
          - credential_newer_than_datastore
          - named_file_missing
          - control_plane_degraded
          - etcd_nearly_full
          - api_service_unavailable
          - addon_not_ready
          - node_not_ready
          - plan_selects_nothing
          - plan_overlap
          - plan_waits_in_vain
          - plan_controller_down
          - rollout_deadlock
          - replacement_refused
          - rollout_at_risk
          - pod_fits_nowhere
          - pod_not_replaced
          - not_upgraded
          - node_left_cordoned
          - upgrade_stalled
          - waiver_expired
          - waiver_unused
          - addon_unsupported
          - addon_breaks
          # end
      severity:
        description: A blocker is certain to stop the upgrade, and a warning is not.
        type: str
        choices: [blocker, warning]
      risk:
        description: Whether it is a warning that may fail or hang the upgrade, lose something for good, or that stands for something not judged.
        type: bool
      outlook:
        description: Whether waiting helps.
        type: str
        choices: [transient, permanent, unknown]
      check:
        description: The check that found it, or V(probes), V(server) or V(waive).
        type: str
      server:
        description: The URL of the API server concerned, or null.
        type: str
      object:
        description: The culprit's C(kind), C(namespace) and C(name), or null.
        type: dict
      message:
        description: What is wrong.
        type: str
      evidence:
        description: The server's own words, and what was read to confirm them.
        type: str
      remedy:
        description: What to do, with the command where there is one.
        type: str
      routine:
        description: Whether it is a warning that a healthy stock install gives, with nothing to be done.
        type: bool
      docs:
        description: The finding's place in C(docs/codes.md).
        type: str
      step:
        description: The step of RV(route) that tells this fault. Absent if none does.
        type: str
      request:
        description: The request that the object holds up, as the message names it. Absent for other faults.
        type: str
  route:
    description: The steps to the target, one for each minor.
    returned: when the target is more than one minor ahead, and versions, config or addons was chosen
    type: list
    elements: dict
    contains:
      to:
        description: Where the step goes, such as V(1.33). The last step has the target as it was given.
        type: str
      lowest_safe_patch:
        description: Where the step names no patch release, the lowest one with no known fault that this cluster may meet. Absent if any will do.
        type: str
      findings:
        description: What first matters at this step, each as in RV(findings).
        type: list
        elements: dict
  timeline:
    description: When each finding that was waited for began and ended. Its length is bounded.
    returned: always
    type: list
    elements: dict
    contains:
      at:
        description: Seconds since the start.
        type: float
      server:
        description: The URL of the API server concerned, or null.
        type: str
      code:
        description: The finding, as in RV(findings[].code).
        type: str
      event:
        description: What it did.
        type: str
        choices: [began, ended]
  addons:
    description: The add-ons that the addons check recognised, one for each installation and version.
    returned: when the addons check was chosen
    type: list
    elements: dict
    contains:
      name:
        description: The name of its table.
        type: str
      version:
        description: Its version, or null if neither its image nor its labels tell it.
        type: str
      object:
        description: The C(kind), C(namespace) and C(name) of its main workload.
        type: dict
      status:
        description: Whether its makers support it on the target.
        type: str
        choices: [supported, unsupported, unknown]
      reason:
        description: Why it has that status.
        type: str
      table_source:
        description: Where its makers publish the versions.
        type: str
      table_date:
        description: The day that the table speaks for.
        type: str
      table_age_days:
        description: The days since then.
        type: int
  rollout:
    description: The forecast of the rolling drain.
    returned: when the rollout check could play it
    type: dict
    contains:
      batches:
        description: The names of the nodes in each batch.
        type: list
        elements: list
      largest_safe_serial:
        description: The most workers at once with which no simulated rollout hung, or 0.
        type: int
      drain_seconds:
        description: C(low) and C(high) for the drains alone, without the upgrades between them.
        type: dict
  cost:
    description: What the drains will cost, for the rollout or for each Plan that has nodes left. It changes no verdict.
    returned: when the rollout check was chosen, and a rollout could be played
    type: list
    elements: dict
    contains:
      plan:
        description: The Plan's C(kind), C(namespace) and C(name), or null for the rollout that the options describe.
        type: dict
      batches:
        description: For each, its C(nodes), C(likely_seconds) and C(worst_seconds), and the nodes that C(will_hang) or C(may_hang).
        type: list
        elements: dict
      likely_seconds:
        description: The likely time of all the drains, without the upgrades between them.
        type: int
      worst_case:
        description: Their C(seconds) if every Pod starts slowly and uses up its grace period, and as C(cause) the workload that takes most of them.
        type: dict
      down:
        description: Each C(workload) that has no ready Pod for a while, with its C(reason), C(certain), C(batch), C(times), C(until) and C(likely_seconds).
        type: list
        elements: dict
      empty_dirs:
        description: Each C(workload) that loses what is in its emptyDir C(volumes), with the number of those C(pods).
        type: list
        elements: dict
  kubeadm_patches:
    description: What the node's kubeadm patches bring back, by name. The role hands it to the config check.
    returned: when the host check ran on a control-plane node, or on a node of K3s or RKE2, of which it gives only the name
    type: dict
  server_warnings:
    description: The API servers' C(Warning) headers.
    returned: when there were any
    type: list
    elements: str
  skipped_checks:
    description: What could not be checked, for example because a read was forbidden.
    returned: always
    type: list
    elements: dict
    contains:
      check:
        description: The check that is incomplete.
        type: str
      reason:
        description: Why.
        type: str
