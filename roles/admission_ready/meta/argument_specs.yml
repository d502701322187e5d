---
argument_specs:
  main:
    short_description: Wait until kubeadm's health check will pass
    description:
      - Include it just before C(kubeadm upgrade apply). It runs the C(kubeadm) check, then the rehearsal if that is on.
      - Under kubespray it acts on the first control-plane node only.
    examples: |
      - name: Wait until kubeadm's health check will pass
        ansible.builtin.include_role:
          name: k8s_upgrade.preflight.admission_ready
        vars:
          admission_ready_enabled: true
          admission_ready_timeout: 5m
    options: &options
      admission_ready_enabled:
        description:
          - Turns the role on. Off, it does nothing and needs no binary.
          - Defaults to C(kubeadm_upgrade_preflight_check_enabled), else V(false).
        type: bool
      admission_ready_on_failure:
        description: With V(warn), show the diagnosis and go on.
        type: str
        choices: [fail, warn]
        default: fail
      admission_ready_retries:
        description:
          - The most rounds after a first failing one.
          - Defaults to C(kubeadm_upgrade_preflight_check_retries), else no limit.
        type: raw
      admission_ready_delay:
        description:
          - The pause after a failing round, in seconds or as text such as V(500ms).
          - Defaults to C(kubeadm_upgrade_preflight_check_delay), else V(250ms), or V(5s) with retries.
        type: raw
      admission_ready_timeout:
        description: The deadline for one gate. Defaults to V(2m), or to what the retries need.
        type: raw
      admission_ready_successes:
        description: How many rounds in a row must pass.
        type: raw
        default: 3
      admission_ready_fail_fast:
        description: Stop at a confirmed permanent blocker. On unless set.
        type: raw
      admission_ready_kubeconfig:
        description:
          - A path, a path list, or the kubeconfig itself, which is then kept out of the log.
          - Defaults to C(admin.conf) in C(kube_config_dir), else in C(/etc/kubernetes).
        type: raw
      admission_ready_context:
        description: The kubeconfig's context. Defaults to the current one.
        type: str
      admission_ready_api_servers:
        description: V(all), V(kubeconfig), or a list of URLs, which may hold V(all) too.
        type: raw
        default: all
      admission_ready_checks:
        description: Replaces the entry point's own checks.
        type: list
        elements: str
      admission_ready_probes:
        description: Your own manifests, as dicts or YAML text, which must be admitted too.
        type: raw
        default: []
      admission_ready_ignore:
        description: Finding codes that only warn.
        type: list
        elements: str
      admission_ready_namespace:
        description: For kubeadm's Job, and for probes that name none. Defaults to V(kube-system).
        type: str
      admission_ready_image:
        description: The Job's image. Defaults to the pause image that kubeadm would use.
        type: str
      admission_ready_kubeadm_version:
        description: The version to upgrade to. Defaults to C(kube_version), else the API server's.
        type: str
      admission_ready_kubeadm_ignore_preflight_errors:
        description:
          - As kubeadm's flag. What kubeadm is told to ignore only warns.
          - Defaults to C(kubeadm_ignore_preflight_errors).
        type: list
        elements: str
      admission_ready_nodes:
        description:
          - The Nodes whose drain is judged.
          - In C(before_drain) it defaults to C(kube_override_hostname), else the inventory name.
        type: list
        elements: str
      admission_ready_drain_timeout:
        description: As C(kubectl drain --timeout). Defaults to C(drain_timeout).
        type: raw
      admission_ready_drain_grace_period:
        description: As C(kubectl drain --grace-period). Defaults to C(drain_grace_period).
        type: raw
      admission_ready_drain_pod_selector:
        description: As C(kubectl drain --pod-selector). Defaults to C(drain_pod_selector).
        type: str
      admission_ready_ask_eviction_webhooks:
        description: Eviction webhooks that you know to honour dry runs, by name.
        type: raw
      admission_ready_rehearse:
        description:
          - After the gate of C(main), run kubeadm's own preflight alone, again while it fails with C(CreateJob).
          - kubeadm creates a real Job and pulls the new images here. Skipped in check mode.
        type: bool
        default: false
      admission_ready_rehearse_retries:
        description: How often the rehearsal is repeated.
        type: int
        default: 5
      admission_ready_rehearse_delay:
        description: Seconds between rehearsals.
        type: int
        default: 5
      admission_ready_rehearse_kubeadm:
        description: The new kubeadm. Defaults to the one in C(bin_dir), else on the C(PATH).
        type: str
      admission_ready_rehearse_args:
        description:
          - More arguments for kubeadm, as a list or separated by spaces.
          - Under kubespray it defaults to the C(--config) of kubespray's own upgrade.
        type: raw

  before_drain:
    short_description: Name what would stall the upgrade, before the node is cordoned
    description:
      - Runs the C(kubeadm), C(hazards) and C(drain) checks for the node in hand.
      - Under kubespray it runs them from the first control-plane node, and follows kubespray's drain variables.
    examples: |
      - name: Warn of a drain that would stall
        ansible.builtin.include_role:
          name: k8s_upgrade.preflight.admission_ready
          tasks_from: before_drain
        vars:
          admission_ready_enabled: true
          admission_ready_on_failure: warn
    options: *options

  after_restart:
    short_description: Wait until the restarted API server admits the upgrade's writes
    description:
      - Runs the C(writes) check on each control-plane node, against every API server and the node's own.
    examples: |
      - name: Wait until the restarted API server admits writes
        ansible.builtin.include_role:
          name: k8s_upgrade.preflight.admission_ready
          tasks_from: after_restart
        vars:
          admission_ready_enabled: true
    options: *options
