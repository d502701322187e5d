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
          The kubeconfig file, or several joined by ':'. The module also takes a list of paths, or
          the kubeconfig itself as a dict or as text. In a Pod, the command falls back on the
          ServiceAccount. The manual says which credentials and proxies work. Default:
          C(admin.conf) in C(kube_config_dir), else in C(/etc/kubernetes); under k3s-ansible,
          K3s's own.
        type: raw
      admission_ready_context:
        description: >-
          The context to use from the kubeconfig. Default: the current one.
        type: raw
      admission_ready_api_servers:
        description: >-
          Which API servers to ask besides the kubeconfig's: 'all', 'kubeconfig' or URLs. C(all)
          adds every server that the cluster lists, and can be combined with URLs. C(kubeconfig)
          adds none. A server that cannot be reached is a blocker if you named it, and a risk if
          it was only discovered. Default: C([all]).
        type: raw
      admission_ready_checks:
        description: >-
          The checks to run. C(all) runs every check except C(host) and C(upgraded), and skips
          those that do not apply to the cluster. The list may be empty if you give C(probes).
          Default: the entry point's own checks.
        type: raw
      admission_ready_probes:
        description: >-
          Manifests of your own that the cluster must also admit, sent as dry runs. The module
          takes them as dicts or YAML text. They may be of any kind, and may exist already. See
          probes.
        type: raw
      admission_ready_namespace:
        description: >-
          The namespace for kubeadm's health-check Job, and for probes that name none. Default:
          C(kube-system).
        type: raw
      admission_ready_kubeadm_version:
        description: >-
          The version of kubeadm that will run the upgrade. It must suit the target. It decides
          which health-check Job is tried, and which CoreDNS is accepted. Put it in quotes,
          because YAML reads C(1.30) as C(1.3). Default: C(admission_ready_target_version), else
          the version in C(kube_version), else the API server's.
        type: raw
      admission_ready_image:
        description: >-
          The image of kubeadm's health-check Job. Default: pause, from C(imageRepository) in
          C(kubeadm-config).
        type: raw
      admission_ready_kubeadm_ignore_preflight_errors:
        description: >-
          The preflight errors that kubeadm is told to ignore; their findings become warnings.
          C(CreateJob) covers the health-check Job and its Pod, and C(ControlPlaneNodesReady) the
          control-plane nodes. C(CoreDNSUnsupportedPlugins) and C(CoreDNSMigration) cover CoreDNS,
          C(SystemVerification) covers kubeadm's refusal of cgroup v1, and C(all) covers them all.
          Default: C(kubeadm_ignore_preflight_errors).
        type: raw
      admission_ready_nodes:
        description: >-
          The nodes that will be drained, in the order of the upgrade. The C(drain) check judges
          each node as if it alone were drained, and C(rollout) judges them one after another.
          C(upgraded) waits for their kubelets. Default: C(kube_override_hostname), else the
          inventory name, in C(before_drain); those of the run in C(before_upgrade) and
          C(after_upgrade).
        type: raw
      admission_ready_drain_timeout:
        description: >-
          How long each drain may take, as in kubectl drain --timeout. Default: C(drain_timeout).
        type: raw
      admission_ready_drain_grace_period:
        description: >-
          How long each Pod gets to stop, as in kubectl drain --grace-period. Default:
          C(drain_grace_period).
        type: raw
      admission_ready_drain_pod_selector:
        description: >-
          Which Pods the drain evicts, as in kubectl drain --pod-selector. Default:
          C(drain_pod_selector).
        type: raw
      admission_ready_timeout:
        description: >-
          How long the whole run may take, including all waiting. Default: as long as the guarded
          step would wait, unless there are C(retries).
        type: raw
      admission_ready_retries:
        description: >-
          How many times to check again after a round that failed. A round that passes does not
          count. Default: C(kubeadm_upgrade_preflight_check_retries), else no limit.
        type: raw
      admission_ready_delay:
        description: >-
          The pause after a round that failed. Default: C(kubeadm_upgrade_preflight_check_delay),
          else the module's.
        type: raw
      admission_ready_successes:
        description: >-
          How many rounds must pass in a row. Those rounds follow each other without a pause, each
          on new connections. Default: C(3).
        type: raw
      admission_ready_fail_fast:
        description: >-
          Stop waiting as soon as a blocker that will not heal is confirmed. If an API server is
          restarting, the run first waits up to a minute for it, so that the report is complete.
          Default: C(true).
        type: raw
      admission_ready_ignore:
        description: >-
          Codes whose findings become plain warnings, whatever their object. Prefer C(waive),
          which is narrower and records a reason. See the codes.
        type: raw
      admission_ready_ask_eviction_webhooks:
        description: >-
          The names of eviction webhooks that you know to change nothing on a dry run. Some
          webhooks act on a dry run, so an eviction is not tried if an unknown webhook may match
          it.
        type: raw
      admission_ready_strict:
        description: >-
          Fail when the verdict is unsure. With C(false), only a blocker fails the run, and no
          risk is waited for. See the verdict. Default: C(false) in C(main), C(before_drain) and
          C(after_restart); otherwise C(true).
        type: raw
      admission_ready_target_version:
        description: >-
          The version to upgrade to, such as 1.34, 1.34.3 or v1.34.3+k3s1. The short flag is
          C(--to). Put it in quotes, because YAML reads C(1.30) as C(1.3). Without it, the rules
          that need a target are skipped, and the C(upgraded) check cannot run. Default:
          C(kube_version), or under k3s-ansible C(k3s_version).
        type: raw
      admission_ready_kubeadm_force:
        description: >-
          Whether kubeadm will run with --force; what that flag skips becomes a warning. Default:
          C(true) under kubespray.
        type: raw
      admission_ready_host_root:
        description: >-
          The folder in which the host check finds the node's etc and var. Default: C(/).
        type: raw
      admission_ready_kubeadm_patches_dir:
        description: >-
          The folder on each control-plane node that kubeadm gets as --patches. The C(host) check
          reads it, so that C(config) can tell a patch from an edit by hand. Default: the one that
          a kubeadm configuration on the node names, else C(/etc/kubernetes/patches).
        type: raw
      admission_ready_cordoned_first:
        description: >-
          Nodes that will be cordoned before kubeadm runs. The C(kubeadm) check treats them as
          cordoned. The health-check Job then needs another node, unless every node is cordoned,
          in which case kubeadm skips it. Default: the first control-plane node, where kubespray
          is yet to cordon it.
        type: raw
      admission_ready_serial:
        description: >-
          How many workers are drained at once: a count, a percentage, or a list of them. It is
          read as Ansible reads C(serial), and gives the C(rollout) check its batches. Default:
          under kubespray its C(serial), else C(20%); otherwise C(1).
        type: raw
      admission_ready_undrained:
        description: >-
          Nodes that the upgrade neither cordons nor drains. Each still takes its place in a
          batch, and C(upgraded) does not report it if it stays cordoned. Default: in
          C(before_upgrade), those that kubespray will leave alone.
        type: raw
      admission_ready_node_selector:
        description: >-
          A label selector; only the nodes that match it are taken to be upgraded. It narrows
          C(nodes). A selector that matches no Node gives the finding C(node_missing).
        type: raw
      admission_ready_read_only:
        description: >-
          Only read from the cluster, and send no dry runs. Budgets and the rollout are then
          judged from stored objects, and the report names each dry run that was not tried.
          Default: C(false).
        type: raw
      admission_ready_waive:
        description: >-
          Waivers, each of which accepts a finding by its code and object, and gives a reason. The
          module takes a list of dicts, or YAML text. See waivers.
        type: raw
      admission_ready_addon_tables:
        description: >-
          Your own tables of the Kubernetes versions that add-ons support. The module takes them
          as dicts or YAML text. A table with the name of a built-in one replaces it. See your own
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
