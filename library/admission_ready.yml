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
        A kubeconfig, or several joined by ':'. The module also takes a list of paths, or the
        kubeconfig itself as a dict or as text. In a Pod, the command falls back on the
        ServiceAccount. See kubeconfigs. Default: as kubectl finds it, then kubeadm's, K3s's and
        RKE2's.
      type: raw
    context:
      description: >-
        The kubeconfig's context. Default: the current one.
      type: str
    api_servers:
      description: >-
        Whom to ask beside the kubeconfig's server: 'all', 'kubeconfig' or URLs. C(all) is every
        server that the cluster lists, and may stand beside URLs; C(kubeconfig) is nobody else.
        An unreachable server blocks if you named it, and warns if it was discovered.
      default: [all]
      type: list
      elements: str
    checks:
      description: >-
        What to check. C(all) is every check but C(host) and C(upgraded), and skips those that
        do not apply to the cluster. It may be empty when there are C(probes). Default:
        C(kubeadm); with C(target_version), C(all).
      type: list
      elements: str
      choices:
        kubeadm: >-
          kubeadm's preflight: its Job and Pod are admitted, and could run.
        writes: >-
          The upgrade's other writes, such as to Nodes and RBAC, are admitted.
        hazards: >-
          Warns of policies and webhooks that will get in the way of a restart.
        drain: >-
          Each node can be drained.
        plans: >-
          The Plans of system-upgrade-controller, as K3s and RKE2 use it, can finish.
        versions: >-
          The path to the target is one that kubeadm, the kubelets and CoreDNS take.
        config: >-
          The stored configuration suits the target, and holds all that runs now.
        host: >-
          This node's own files suit the target. It needs no API server.
        health: >-
          The control plane, etcd, the add-ons and the nodes are well.
        rollout: >-
          The whole rolling drain finishes: batch by batch, with every replacement.
        upgraded: >-
          Afterwards: everything is at the target, and every node is Ready.
        addons: >-
          The add-ons that run suit the target, by what their makers publish.
        all: >-
          Every check but C(host) and C(upgraded).
    probes:
      description: >-
        Your own manifests, which must be admitted too. The module takes them as dicts or YAML
        text. They may be of any kind, and may exist already. See probes.
      type: list
      elements: raw
    namespace:
      description: >-
        For kubeadm's Job, and for probes that name none.
      default: kube-system
      type: str
    kubeadm_version:
      description: >-
        The kubeadm that will run, which must suit the target, and decides the Job's shape and
        the CoreDNS that passes. Quote it: YAML reads C(1.30) as C(1.3). Default:
        C(target_version), else the API server's.
      type: str
    image:
      description: >-
        The Job's image. Default: pause, from C(imageRepository) in C(kubeadm-config).
      type: str
    kubeadm_ignore_preflight_errors:
      description: >-
        What kubeadm is told to ignore, which then only warns. C(CreateJob) covers the findings
        about the Job and its Pod, C(ControlPlaneNodesReady) those about nodes,
        C(CoreDNSUnsupportedPlugins) and C(CoreDNSMigration) those about CoreDNS, and C(all) all
        of them.
      type: list
      elements: str
    nodes:
      description: >-
        The nodes to be drained, in their order. C(drain) judges each as if it alone were
        drained, and C(rollout) all in turn. C(upgraded) waits for their kubelets. Default:
        every node, by name.
      type: list
      elements: str
    drain_timeout:
      description: >-
        As kubectl drain's --timeout.
      type: raw
    drain_grace_period:
      description: >-
        As kubectl drain's --grace-period. Default: each Pod's own.
      type: raw
    drain_pod_selector:
      description: >-
        As kubectl drain's --pod-selector.
      type: str
    timeout:
      description: >-
        The deadline for the whole run, reading the input included. Default: C(2m); with
        C(retries), their pauses and a minute for each round.
      type: raw
    retries:
      description: >-
        How many more rounds may fail after the first. Rounds that pass use none. Default: no
        limit.
      type: int
    delay:
      description: >-
        The pause after a round that failed. Default: C(250ms); with C(retries), C(5s).
      type: raw
    successes:
      description: >-
        How many rounds must pass in a row. They follow without a pause, each on new
        connections.
      default: 1
      type: int
    fail_fast:
      description: >-
        Stop once a permanent blocker is confirmed. It first waits up to a minute for an API
        server that is restarting.
      default: true
      type: bool
    ignore:
      description: >-
        Finding codes to accept, as blockers and as risks. See the codes.
      type: list
      elements: str
    ask_eviction_webhooks:
      description: >-
        Eviction webhooks that you know to honour dry runs, by name. No eviction is sent that
        another unknown webhook may match.
      type: list
      elements: str
    strict:
      description: >-
        Fail when the verdict is unsure. With C(false) only a blocker fails, and no risk is
        waited for. See the verdict.
      default: true
      type: bool
    target_version:
      description: >-
        Where the cluster is going, such as 1.34, 1.34.3 or v1.34.3+k3s1. The flag is also
        C(--to). Quote it: YAML reads C(1.30) as C(1.3). Without it, the rules that need a
        target are skipped, and C(upgraded) is refused.
      type: str
    kubeadm_force:
      description: >-
        kubeadm gets --force, so what that skips only warns.
      default: false
      type: bool
    host_root:
      description: >-
        Where the host check finds the node's files.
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
        Nodes that will be cordoned before kubeadm runs. The C(kubeadm) check takes them as
        cordoned: its Job needs another node, or is skipped if none is left schedulable.
      type: list
      elements: str
    serial:
      description: >-
        How many workers are drained at once: a count, a percentage, or a list of them. As
        Ansible's, for C(rollout).
      default: [1]
      type: list
      elements: str
    undrained:
      description: >-
        Nodes that the upgrade neither cordons nor drains. Each still takes its place in a
        batch, and C(upgraded) does not mind its cordon.
      type: list
      elements: str
    node_selector:
      description: >-
        A label selector that narrows nodes. One that matches no Node at all is C(node_missing).
      type: str
    read_only:
      description: >-
        Send nothing but GETs. Budgets and the rollout are judged from stored objects, and every
        dry run is named as not tried.
      default: false
      type: bool
    waive:
      description: >-
        Findings to accept, each with a code, an object, a reason and perhaps an end date. The
        module takes a list of dicts, or YAML text. See waivers.
      type: list
      elements: raw
    addon_tables:
      description: >-
        Your own tables of the Kubernetes versions that add-ons support. The module takes them
        as dicts or YAML text. One with the name of a built-in table replaces it. See your own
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
