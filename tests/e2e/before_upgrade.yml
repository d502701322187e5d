---
- name: Check the cluster and its node
  hosts: kube_control_plane
  gather_facts: false
  tasks:
    - name: Find what would stop the upgrade
      ansible.builtin.include_role:
        name: admission_ready
        tasks_from: before_upgrade
      vars:
        admission_ready_enabled: true
        admission_ready_kubespray: false

    - name: See that the checks of the target ran
      ansible.builtin.assert:
        that: "['versions', 'config', 'health', 'host'] is subset(ran | map(attribute='name') | list)"
      vars:
        ran: "{{ (admission_ready_result.checks + admission_ready_host_result.checks) | rejectattr('status', 'eq', 'skipped') }}"
