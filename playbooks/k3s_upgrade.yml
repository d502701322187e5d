---
# Upgrades K3s by two Plans of system-upgrade-controller, between the role's first and last gates.
#
#   ansible-playbook -i inventory.yml --become k8s_upgrade.preflight.k3s_upgrade -e k3s_version=v1.34.3+k3s1
#
# The inventory is k3s-ansible's, and the controller is installed already.
# docs/reference/playbooks.md lists the variables.
- name: Upgrade K3s by Plan
  hosts: "{{ server_group | default('server') }}:{{ agent_group | default('agent') }}"
  any_errors_fatal: true
  gather_facts: false
  vars_files:
    - vars/role.yml
    - vars/k3s_plans.yml
  vars:
    admission_ready_enabled: true
  tasks:
    - name: Require a release, and the whole cluster
      ansible.builtin.assert:
        that:
          - k3s_version | default('') | string is match('v1[.][0-9]+[.][0-9]+.*[+]k3s[0-9]+$')
          - ansible_limit is not defined
        fail_msg: Pass a release, such as -e k3s_version=v1.34.3+k3s1, and no --limit. The Plans upgrade every node.
        quiet: true

    - name: Find what would stop the upgrade or these Plans, before anything is touched
      ansible.builtin.include_role:
        name: "{{ _admission_ready_role }}"
        tasks_from: before_upgrade
      vars:
        admission_ready_probes: "{{ _k3s_plans }}"
        _admission_ready_by_plan: true

    - name: Apply the Plans
      ansible.builtin.command:
        cmd: "{{ k3s_kubectl | default('/usr/local/bin/k3s kubectl') }} --kubeconfig={{ _k3s_kubeconfig | quote }} apply --filename=-"
        stdin: "{{ {'apiVersion': 'v1', 'kind': 'List', 'items': _k3s_plans} | to_json }}"
      register: _k3s_applied
      changed_when: _k3s_applied.stdout_lines | reject('search', 'unchanged$') | list | length > 0
      when: inventory_hostname == groups[server_group | default('server')] | first

    - name: Wait until every node is at the release
      ansible.builtin.include_role:
        name: "{{ _admission_ready_role }}"
        tasks_from: after_upgrade
      vars:
        admission_ready_timeout: "{{ k3s_upgrade_timeout | default('1h') }}"
      when: not ansible_check_mode
