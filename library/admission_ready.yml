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
    - It stores nothing in the cluster.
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
    kubeconfig:
      description:
        - A path on the target, a colon-separated list of paths, or the kubeconfig as a dict.
        - By default, the first that is set or exists of E(K8S_AUTH_KUBECONFIG), E(KUBECONFIG),
          C(~/.kube/config), C(/etc/kubernetes/admin.conf), and the files of K3s and RKE2.
      type: raw
    context:
      description: The kubeconfig's context to use. By default, its current one.
      type: str
    api_servers:
      description:
        - Which API servers must pass, besides the kubeconfig's own. Each has its own caches, so
          one success through a load balancer proves little.
        - V(all) adds every server that the cluster lists, V(kubeconfig) adds none, and URLs add
          those servers. V(all) may stand beside URLs.
        - An unreachable server is a blocker if you named it, and a warning if it was discovered.
      type: list
      elements: str
      default: [all]
    checks:
      description: What to check. May be empty where O(probes) is given.
      type: list
      elements: str
      default: [kubeadm]
      choices:
        kubeadm: kubeadm's health-check Job and its Pod are admitted, and the Pod can be scheduled.
        writes: The upgrade's other writes, such as to Nodes, ConfigMaps and RBAC, are admitted.
        hazards: Warns of policies and webhooks that will get in the way of a restart.
        drain: The Pods of each node can be evicted.
        plans: The Plans of system-upgrade-controller, as K3s and RKE2 use it, can finish.
    probes:
      description:
        - Your own manifests, as dicts or YAML text, which must be admitted too.
        - They may be of any kind, and may exist already.
      type: list
      elements: raw
      default: []
    namespace:
      description: The namespace of kubeadm's Job, and of probes that name none.
      type: str
      default: kube-system
    kubeadm_version:
      description:
        - The version of the kubeadm that will run, which picks the Job's shape and pause tag.
        - By default, the API server's version. Quote it, since YAML reads V(1.30) as V(1.3).
      type: str
    kubeadm_ignore_preflight_errors:
      description:
        - What you pass to kubeadm's C(--ignore-preflight-errors), in any case.
        - V(CreateJob) turns the findings about the Job and its Pod into warnings,
          V(ControlPlaneNodesReady) does so for C(control_plane_not_ready), and V(all) for both.
      type: list
      elements: str
      default: []
    image:
      description:
        - The image of kubeadm's Job.
        - By default, the pause image in the C(imageRepository) of the C(kubeadm-config) ConfigMap.
      type: str
    nodes:
      description: The nodes for the V(drain) check. By default all, each as if drained alone.
      type: list
      elements: str
    drain_timeout:
      description: The drain's C(--timeout), a duration.
      type: raw
    drain_grace_period:
      description: The drain's C(--grace-period), in seconds. A negative one means each Pod's own.
      type: raw
    drain_pod_selector:
      description: The drain's C(--pod-selector).
      type: str
    timeout:
      description:
        - A hard deadline for the whole run, a duration.
        - By default V(2m), or with O(retries) as long as those retries need.
      type: raw
    retries:
      description: The most rounds after a first failing one. By default only O(timeout) limits them.
      type: int
    delay:
      description:
        - The pause after a failing round, a duration.
        - By default V(250ms), or with O(retries) V(5s) as in Ansible.
      type: raw
    successes:
      description: How many rounds in a row must pass, each on fresh connections.
      type: int
      default: 1
    fail_fast:
      description: Stop as soon as a blocker is confirmed to be permanent.
      type: bool
      default: true
    ignore:
      description: Finding codes, as in RV(findings[].code), to demote to warnings.
      type: list
      elements: str
      default: []
    ask_eviction_webhooks:
      description: Eviction webhooks that you know to honour dry runs, by name.
      type: list
      elements: str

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
  ready:
    description: Whether the cluster passed. The task fails when it did not.
    returned: always
    type: bool
  msg:
    description: What blocks, whether waiting helps, and what to do.
    returned: always
    type: str
  summary:
    description: Lines for people, with the verdict, what blocked for how long, and each remedy.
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
          - api_unreachable
          - api_not_ready
          - api_throttled
          - api_timeout
          - tls_untrusted
          - unauthenticated
          - rbac_denied
          - unrecognized_answer
          - object_invalid
          - probe_kind_missing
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
          - job_unschedulable
          - control_plane_not_ready
          - mirror_pod_missing
          - leader_lease_stale
          - version_skew
          - restart_window
          - restart_window_blocks_startup
          - webhook_no_endpoints
          - webhook_gates_itself
          - webhook_gates_leases
          - webhook_ca_expiring
          - node_missing
          - pdb_unsatisfiable
          - pdb_exhausted
          - pdb_overlap
          - pdb_operator_held
          - eviction_denied
          - drain_refused
          - drain_removes_webhook
          - drain_may_time_out
          - pod_stuck_terminating
          - plan_taint_not_tolerated
          - plan_stalled
          - eviction_not_tried
      severity:
        description: A blocker fails the round, a warning does not.
        type: str
        choices: [blocker, warning]
      outlook:
        description: Whether waiting helps.
        type: str
        choices: [transient, permanent, unknown]
      check:
        description: The check that found it, or V(probes), or V(server).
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
      docs:
        description: The finding's place in C(docs/codes.md).
        type: str
  timeline:
    description: When each blocker began and ended. Its length is bounded.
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
        description: The blocker, as in RV(findings[].code).
        type: str
      event:
        description: What it did.
        type: str
        choices: [began, ended]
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
