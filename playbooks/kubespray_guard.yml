---
# Guards kubespray's upgrade with no edit to kubespray. Name it first on the same command line:
#
#   ansible-playbook -i INVENTORY --become k8s_upgrade.preflight.kubespray_guard upgrade-cluster.yml
- name: Check the cluster before kubespray upgrades it
  hosts: kube_control_plane:kube_node
  gather_facts: false
  any_errors_fatal: true
  # As in kubespray's own plays.
  environment:
    HTTPS_PROXY: ""
    https_proxy: ""
  vars_files:
    - vars/role.yml
  vars:
    hook: "{{ playbook_dir }}/tasks/after_restart_hook.yml"
  tasks:
    # Facts outlive this playbook, so kubespray's plays see them.
    - name: Add the after_restart gate to kubespray's hooks
      ansible.builtin.set_fact:
        admission_ready_enabled: "{{ admission_ready_enabled | default(kubeadm_upgrade_preflight_check_enabled | default(true)) }}"
        admission_ready_role: "{{ _admission_ready_role if _admission_ready_installed | bool else playbook_dir ~ '/roles/admission_ready' }}"
        post_upgrade_hooks: "{{ ([hook] + post_upgrade_hooks | default([])) | unique }}"

    - name: Make sure that the hook took
      ansible.builtin.assert:
        that: hook in post_upgrade_hooks
        fail_msg: post_upgrade_hooks is set with -e, which nothing can add to. Add {{ hook }} to it.
        quiet: true

    - name: Check once for all the nodes of this run
      when:
        - admission_ready_enabled | bool
        - inventory_hostname == ansible_play_hosts | first
      block:
        - name: List the nodes, since kubespray drains only the Ready and schedulable
          ansible.builtin.command:
            argv:
              - "{{ bin_dir | default('/usr/local/bin') }}/kubectl"
              - --kubeconfig={{ kube_config_dir | default('/etc/kubernetes') }}/admin.conf
              - --request-timeout=30s
              - get
              - nodes
              - --no-headers
          delegate_to: "{{ groups['kube_control_plane'] | first }}"
          register: guard_listing
          check_mode: false
          changed_when: false
          # The gate says why the cluster does not answer.
          failed_when: false

        - name: Check the health check, the hazards and every drain
          ansible.builtin.include_role:
            name: "{{ admission_ready_role }}"
            tasks_from: before_drain
          vars:
            guard_names: >-
              {% for host in ansible_play_hosts if hostvars[host].drain_nodes | default(true) | bool %}
              {{ hostvars[host].kube_override_hostname | default(host, true) }}
              {% endfor %}
            # Any other status is NotReady or SchedulingDisabled.
            guard_ready: '{{ guard_listing.stdout | default("") | regex_findall("(?m)^(\S+) +Ready ") }}'
            admission_ready_nodes: >-
              {{ guard_names.split() if guard_listing.rc | default(1) or upgrade_node_always_cordon | default(false) | bool
                 else guard_names.split() | select('in', guard_ready) | list }}
            drain_nodes: true
            needs_cordoning: "{{ admission_ready_nodes | length > 0 }}"
