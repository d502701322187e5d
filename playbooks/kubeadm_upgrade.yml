---
# Upgrades a plain kubeadm cluster node by node, with the role at its five places.
#
#   ansible-playbook -i INVENTORY --become k8s_upgrade.preflight.kubeadm_upgrade -e kube_version=1.34.3 \
#     -e kubeadm_tasks=$PWD/kubeadm.yml -e kubelet_tasks=$PWD/kubelet.yml
#
# The inventory has the groups kube_control_plane and kube_node. Packages differ from site to site, so
# your own tasks install the new kubeadm and kubelet. docs/reference/playbooks.md lists the variables.
- name: Check the cluster and its nodes
  hosts: kube_control_plane:kube_node
  tags: [check]
  any_errors_fatal: true
  gather_facts: false
  vars_files:
    - vars/role.yml
  vars:
    admission_ready_enabled: true
    admission_ready_kubespray: false
  tasks:
    - name: Require a version
      ansible.builtin.assert:
        that: kube_version is defined
        fail_msg: Pass the version to upgrade to, such as -e kube_version=1.34.3.
        quiet: true

    - name: Require a number where the new kubeadm is yet to come
      ansible.builtin.assert:
        that: kubeadm_tasks is not defined or kube_version | string is search('[0-9][.][0-9]')
        fail_msg: With kubeadm_tasks, kube_version must be a version such as 1.34.3, and not a label.
        quiet: true

    - name: Take a label, such as stable, for the version of the kubeadm that will run
      when: kube_version | string is not search('[0-9][.][0-9]')
      block:
        - name: Ask kubeadm for its version
          ansible.builtin.command: kubeadm version --output=short
          register: installed
          check_mode: false
          changed_when: false

        - name: Make that the target, unless there is one
          ansible.builtin.set_fact:
            admission_ready_target_version: "{{ admission_ready_target_version | default(installed.stdout, true) }}"

    - name: Find what would stop the upgrade, before anything is touched
      ansible.builtin.include_role:
        name: "{{ _admission_ready_role }}"
        tasks_from: before_upgrade
      vars:
        drain_nodes: "{{ kubelet_tasks is defined }}"
        # The name that is drained below, so one that is no Node's blocks.
        admission_ready_nodes: ["{{ kube_override_hostname | default(inventory_hostname) }}"]
        admission_ready_drain_timeout: "{{ drain_timeout | default('6m') }}"
        admission_ready_kubeadm_patches_dir: "{{ kubeadm_patches_dir | default('') }}"

- name: Get kubeadm ready on every node that will run it
  hosts: kube_control_plane:kube_node
  any_errors_fatal: true
  gather_facts: false
  tasks:
    - name: Prepare the node
      when: kubelet_tasks is defined or inventory_hostname in groups['kube_control_plane']
      block:
        - name: Look for kubeadm's patches
          ansible.builtin.stat:
            path: "{{ kubeadm_patches_dir | default('/etc/kubernetes/patches') }}"
            follow: true
          register: _kubeadm_patches
          when: kubeadm_patches_dir | default('unset') | length > 0

        # Without its patches, kubeadm would quietly write stock manifests.
        - name: Require a folder of patches that was named
          ansible.builtin.assert:
            that: kubeadm_patches_dir | default('') | length == 0 or _kubeadm_patches.stat.isdir | default(false)
            fail_msg: This node has no folder {{ kubeadm_patches_dir | default('') }}. Make it, or set kubeadm_patches_dir to '' for this node.
            quiet: true

        - name: Install the new kubeadm
          ansible.builtin.include_tasks: "{{ kubeadm_tasks }}"
          when: kubeadm_tasks is defined

        - name: Ask that kubeadm for its version
          ansible.builtin.command: kubeadm version --output=short
          register: _kubeadm_version
          check_mode: false
          changed_when: false

        # An old `kubeadm upgrade node` may succeed, and write its own version's files.
        - name: Require a kubeadm of the target's minor, and no older than the target
          ansible.builtin.assert:
            that: found.split('.')[:2] == wanted.split('.')[:2] and found is version(wanted, '>=')
            fail_msg: This node has kubeadm {{ found }}, which cannot upgrade to {{ wanted }}. Install the new one, or set kubeadm_tasks.
            quiet: true
          vars:
            number: '[0-9]+[.][0-9.]+'
            found: "{{ _kubeadm_version.stdout | regex_search(number) | default('0', true) }}"
            first: "{{ hostvars[ansible_play_hosts | first]._kubeadm_version.stdout | default(found) }}"
            wanted: "{{ (kube_version ~ ' ' ~ first) | regex_search(number) }}"
          when: not (ansible_check_mode and kubeadm_tasks is defined)

- name: Upgrade the control plane
  hosts: kube_control_plane
  serial: 1
  any_errors_fatal: true
  gather_facts: false
  vars_files:
    - vars/role.yml
  vars:
    admission_ready_enabled: true
    admission_ready_kubespray: false
    kubeadm_flags: &flags
      - --ignore-preflight-errors={{ [kubeadm_ignore_preflight_errors | default([])] | flatten | join(',') }}
      - --patches={{ _kubeadm_patches.stat.path if _kubeadm_patches.stat.isdir | default(false) else '' }}
  tasks:
    - name: Wait until kubeadm's health check will pass
      ansible.builtin.include_role:
        name: "{{ _admission_ready_role }}"
      vars:
        admission_ready_checks: [kubeadm, hazards]

    - name: Upgrade the first control-plane node
      ansible.builtin.command:
        argv: "{{ ['kubeadm', 'upgrade', 'apply', '--yes', kube_version] + kubeadm_flags }}"
      changed_when: true
      when: inventory_hostname == groups['kube_control_plane'] | first

    - name: Upgrade another control-plane node
      ansible.builtin.command:
        argv: "{{ ['kubeadm', 'upgrade', 'node'] + kubeadm_flags }}"
      changed_when: true
      when: inventory_hostname != groups['kube_control_plane'] | first

    - name: Wait until the restarted API server admits writes
      ansible.builtin.include_role:
        name: "{{ _admission_ready_role }}"
        tasks_from: after_restart

- name: Upgrade the kubelets
  hosts: kube_control_plane:kube_node
  serial: 1
  any_errors_fatal: true
  gather_facts: false
  vars_files:
    - vars/role.yml
  vars:
    admission_ready_enabled: true
    admission_ready_kubespray: false
    kubeadm_flags: *flags
    drain_for: "{{ drain_timeout | default('6m') }}"
    kubectl: kubectl --kubeconfig=/etc/kubernetes/admin.conf
    node: "{{ kube_override_hostname | default(inventory_hostname) | quote }}"
  tasks:
    - name: Leave the kubelets alone without tasks for them
      ansible.builtin.meta: end_play
      when: kubelet_tasks is not defined

    - name: Check that the node can be drained
      ansible.builtin.include_role:
        name: "{{ _admission_ready_role }}"
        tasks_from: before_drain
      vars:
        # The node before may still be starting its etcd, and a new kubelet restarts this node's.
        admission_ready_checks: "{{ ['drain', 'health'] if inventory_hostname in groups['kube_control_plane'] else ['drain'] }}"
        admission_ready_drain_timeout: "{{ drain_for }}"

    - name: Drain the node
      ansible.builtin.command: >-
        {{ kubectl }} drain {{ node }} --force --ignore-daemonsets --delete-emptydir-data
        --timeout={{ drain_for }} --grace-period={{ drain_grace_period | default(-1) }}
        --pod-selector={{ drain_pod_selector | default('') | quote }}
      delegate_to: "{{ groups['kube_control_plane'] | first }}"
      register: _drained
      # An API server that restarts is worth another try, and a drain that has had its time is not.
      until: _drained is succeeded or _drained.stderr | default('') is search('global timeout|deadline exceeded|timed out waiting')
      retries: 24
      delay: 5
      changed_when: true

    - name: Upgrade a worker's kubelet configuration
      ansible.builtin.command:
        argv: "{{ ['kubeadm', 'upgrade', 'node'] + kubeadm_flags }}"
      changed_when: true
      when: inventory_hostname not in groups['kube_control_plane']

    - name: Install and restart the new kubelet
      ansible.builtin.include_tasks: "{{ kubelet_tasks }}"

    - name: Wait for the API server, which a new kubelet may restart
      ansible.builtin.include_role:
        name: "{{ _admission_ready_role }}"
        tasks_from: after_restart

    - name: Wait for the new kubelet, and leave a node cordoned that stays at the old one
      ansible.builtin.include_role:
        name: "{{ _admission_ready_role }}"
        tasks_from: after_upgrade
      vars:
        admission_ready_checks: [upgraded]
        admission_ready_nodes: ["{{ kube_override_hostname | default(inventory_hostname) }}"]
        # Its cordon is no finding yet.
        admission_ready_undrained: "{{ admission_ready_nodes }}"
        admission_ready_report: ""
        # --limit can leave other control-plane nodes old, and with them kube-proxy.
        admission_ready_waive:
          - {code: not_upgraded, object: Pod/*, reason: &later It is judged at the end}
          - {code: not_upgraded, object: DaemonSet/*, reason: *later}
          - {code: not_upgraded, object: "*", mentions: The API server, reason: *later}
      when: not ansible_check_mode

    - name: Uncordon the node
      ansible.builtin.command: "{{ kubectl }} uncordon {{ node }}"
      delegate_to: "{{ groups['kube_control_plane'] | first }}"
      # The kubelet takes some seconds to start, so that restart can also come after the gate.
      retries: 24
      delay: 5
      changed_when: true

- name: See that the upgrade has landed
  hosts: kube_control_plane:kube_node
  gather_facts: false
  vars_files:
    - vars/role.yml
  vars:
    admission_ready_enabled: true
    admission_ready_kubespray: false
    leaves_some: "{{ kubelet_tasks is not defined or groups['kube_control_plane'] is not subset(ansible_play_hosts_all) }}"
  tasks:
    - name: Wait until everything is at the target
      ansible.builtin.include_role:
        name: "{{ _admission_ready_role }}"
        tasks_from: after_upgrade
      when: not leaves_some | bool and not ansible_check_mode

    - name: Name what is left to you, or to a run without this --limit
      ansible.builtin.include_role:
        name: "{{ _admission_ready_role }}"
        tasks_from: after_upgrade
      vars:
        admission_ready_on_failure: warn
        admission_ready_retries: 0
      when: leaves_some | bool and not ansible_check_mode
