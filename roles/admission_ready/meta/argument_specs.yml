---
argument_specs:
  # Under the name `main`, Ansible would refuse the variables that `roles:` passes as parameters.
  main.yml:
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

  before_upgrade:
    short_description: Name all that would stop the upgrade, before anything is touched
    description:
      - Runs C(all) the cluster's checks once, and the C(host) check on every node of the run, with one summary.
      - Leaves the cluster's result in C(admission_ready_result), and each node's in C(admission_ready_host_result).
    examples: |
      - name: Check the cluster and its nodes
        ansible.builtin.include_role:
          name: k8s_upgrade.preflight.admission_ready
          tasks_from: before_upgrade
        vars:
          admission_ready_enabled: true
          admission_ready_target_version: "1.34.3"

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

  after_upgrade:
    short_description: Wait until the whole cluster is at the target, and name what is not
    description:
      - Runs the C(upgraded) and C(health) checks once, from the first control-plane node.
    examples: |
      - name: See that the upgrade has landed
        ansible.builtin.include_role:
          name: k8s_upgrade.preflight.admission_ready
          tasks_from: after_upgrade
        vars:
          admission_ready_enabled: true
          admission_ready_target_version: "1.34.3"

  survey:
    short_description: Report on the cluster that this host stands for
    description:
      - Runs C(all) the cluster's checks on each host, for an inventory of clusters. It leaves the verdict to you.
    examples: |
      - name: Survey each cluster
        ansible.builtin.include_role:
          name: k8s_upgrade.preflight.admission_ready
          tasks_from: survey
        vars:
          admission_ready_enabled: true
          admission_ready_context: "{{ inventory_hostname }}"

  variables:
    short_description: The variables that every entry point takes
    description:
      - This is no entry point. Each of the others checks these variables when it starts.
    options:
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
      admission_ready_kubespray:
        description:
          - Whether kubespray does the upgrade, so that C(before_upgrade) stops only what would stop kubespray.
          - Defaults to V(true) on a host in kubespray's groups.
        type: bool
      admission_ready_require_host_check:
        description:
          - Whether C(before_upgrade) stops for a node on which the module cannot run. It is reported either way.
        type: bool
        default: true
      admission_ready_report:
        description:
          - A file on the controller to write the result to, on failure too. Its ending, C(.html), C(.md), C(.xml) or C(.json), picks the format.
        type: raw
      # generated: options
      admission_ready_kubeconfig:
        description: >-
          A kubeconfig, or several joined by ':'. The module also takes a list of paths, or the
          kubeconfig itself as a dict or as text. In a Pod, the command falls back on the
          ServiceAccount. See kubeconfigs. Default: C(admin.conf) in C(kube_config_dir), else in
          C(/etc/kubernetes); under k3s-ansible, K3s's own.
        type: raw
      admission_ready_context:
        description: >-
          The kubeconfig's context. Default: the current one.
        type: raw
      admission_ready_api_servers:
        description: >-
          Whom to ask beside the kubeconfig's server: 'all', 'kubeconfig' or URLs. C(all) is every
          server that the cluster lists, and may stand beside URLs; C(kubeconfig) is nobody else.
          An unreachable server blocks if you named it, and warns if it was discovered. Default:
          C([all]).
        type: raw
      admission_ready_checks:
        description: >-
          What to check. C(all) is every check but C(host) and C(upgraded), and skips those that
          do not apply to the cluster. It may be empty when there are C(probes). Default: the
          entry point's own checks.
        type: raw
      admission_ready_probes:
        description: >-
          Your own manifests, which must be admitted too. The module takes them as dicts or YAML
          text. They may be of any kind, and may exist already. See probes.
        type: raw
      admission_ready_namespace:
        description: >-
          For kubeadm's Job, and for probes that name none. Default: C(kube-system).
        type: raw
      admission_ready_kubeadm_version:
        description: >-
          The kubeadm that will run, which must suit the target, and decides the Job's shape and
          the CoreDNS that passes. Quote it: YAML reads C(1.30) as C(1.3). Default:
          C(admission_ready_target_version), else the version in C(kube_version), else the API
          server's.
        type: raw
      admission_ready_image:
        description: >-
          The Job's image. Default: pause, from C(imageRepository) in C(kubeadm-config).
        type: raw
      admission_ready_kubeadm_ignore_preflight_errors:
        description: >-
          What kubeadm is told to ignore, which then only warns. C(CreateJob) covers the findings
          about the Job and its Pod, C(ControlPlaneNodesReady) those about nodes,
          C(CoreDNSUnsupportedPlugins) and C(CoreDNSMigration) those about CoreDNS, and C(all) all
          of them. Default: C(kubeadm_ignore_preflight_errors).
        type: raw
      admission_ready_nodes:
        description: >-
          The nodes to be drained, in their order. C(drain) judges each as if it alone were
          drained, and C(rollout) all in turn. C(upgraded) waits for their kubelets. Default:
          C(kube_override_hostname), else the inventory name, in C(before_drain); those of the run
          in C(before_upgrade) and C(after_upgrade).
        type: raw
      admission_ready_drain_timeout:
        description: >-
          As kubectl drain's --timeout. Default: C(drain_timeout).
        type: raw
      admission_ready_drain_grace_period:
        description: >-
          As kubectl drain's --grace-period. Default: C(drain_grace_period).
        type: raw
      admission_ready_drain_pod_selector:
        description: >-
          As kubectl drain's --pod-selector. Default: C(drain_pod_selector).
        type: raw
      admission_ready_timeout:
        description: >-
          The deadline for the whole run, reading the input included. Default: as long as the
          guarded step would wait, unless there are C(retries).
        type: raw
      admission_ready_retries:
        description: >-
          How many more rounds may fail after the first. Rounds that pass use none. Default:
          C(kubeadm_upgrade_preflight_check_retries), else no limit.
        type: raw
      admission_ready_delay:
        description: >-
          The pause after a round that failed. Default: C(kubeadm_upgrade_preflight_check_delay),
          else the module's.
        type: raw
      admission_ready_successes:
        description: >-
          How many rounds must pass in a row. They follow without a pause, each on new
          connections. Default: C(3).
        type: raw
      admission_ready_fail_fast:
        description: >-
          Stop once a permanent blocker is confirmed. It first waits up to a minute for an API
          server that is restarting. Default: C(true).
        type: raw
      admission_ready_ignore:
        description: >-
          Finding codes to accept, as blockers and as risks. See the codes.
        type: raw
      admission_ready_ask_eviction_webhooks:
        description: >-
          Eviction webhooks that you know to honour dry runs, by name. No eviction is sent that
          another unknown webhook may match.
        type: raw
      admission_ready_strict:
        description: >-
          Fail when the verdict is unsure. With C(false) only a blocker fails, and no risk is
          waited for. See the verdict. Default: C(false) in C(main), C(before_drain) and
          C(after_restart); otherwise C(true).
        type: raw
      admission_ready_target_version:
        description: >-
          Where the cluster is going, such as 1.34, 1.34.3 or v1.34.3+k3s1. The flag is also
          C(--to). Quote it: YAML reads C(1.30) as C(1.3). Without it, the rules that need a
          target are skipped, and C(upgraded) is refused. Default: C(kube_version), or under
          k3s-ansible C(k3s_version).
        type: raw
      admission_ready_kubeadm_force:
        description: >-
          kubeadm gets --force, so what that skips only warns. Default: C(true) under kubespray.
        type: raw
      admission_ready_host_root:
        description: >-
          Where the host check finds the node's files. Default: C(/).
        type: raw
      admission_ready_kubeadm_patches_dir:
        description: >-
          The folder on each control-plane node that kubeadm gets as --patches. The C(host) check
          reads it, so that C(config) can tell a patch from an edit by hand. Default: the one that
          a kubeadm configuration on the node names, else C(/etc/kubernetes/patches).
        type: raw
      admission_ready_cordoned_first:
        description: >-
          Nodes that will be cordoned before kubeadm runs. The C(kubeadm) check takes them as
          cordoned: its Job needs another node, or is skipped if none is left schedulable.
          Default: the first control-plane node, where kubespray is yet to cordon it.
        type: raw
      admission_ready_serial:
        description: >-
          How many workers are drained at once: a count, a percentage, or a list of them. As
          Ansible's, for C(rollout). Default: under kubespray its C(serial), else C(20%);
          otherwise C(1).
        type: raw
      admission_ready_undrained:
        description: >-
          Nodes that the upgrade neither cordons nor drains. Each still takes its place in a
          batch, and C(upgraded) does not mind its cordon. Default: in C(before_upgrade), those
          that kubespray will leave alone.
        type: raw
      admission_ready_node_selector:
        description: >-
          A label selector that narrows nodes. One that matches no Node at all is C(node_missing).
        type: raw
      admission_ready_read_only:
        description: >-
          Send nothing but GETs. Budgets and the rollout are judged from stored objects, and every
          dry run is named as not tried. Default: C(false).
        type: raw
      admission_ready_waive:
        description: >-
          Findings to accept, each with a code, an object, a reason and perhaps an end date. The
          module takes a list of dicts, or YAML text. See waivers.
        type: raw
      admission_ready_addon_tables:
        description: >-
          Your own tables of the Kubernetes versions that add-ons support. The module takes them
          as dicts or YAML text. One with the name of a built-in table replaces it. See your own
          tables.
        type: raw
      # end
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
