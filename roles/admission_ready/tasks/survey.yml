---
# Each host stands for a cluster. The verdict is left to the caller, so that none stops the others.
- name: Admission ready | Survey this host's cluster
  ansible.builtin.include_tasks: "{{ _admission_ready_step }}.yml"
  loop: [begin, check]
  loop_control:
    loop_var: _admission_ready_step
  when: _admission_ready_on | bool
  vars:
    _admission_ready_entry: survey
    _admission_ready_stage:
      checks: "{{ ['all'] if admission_ready_checks in _admission_ready_unset else _admission_ready_given.checks }}"
      overrides: "{{ {'kubeconfig': _admission_ready_paths} if _admission_ready_is_local_path | bool else {} }}"

    # Ansible runs local modules in the playbook's folder, not in the user's.
    _admission_ready_where: "{{ admission_ready_kubeconfig or lookup('ansible.builtin.env', 'KUBECONFIG') }}"
    _admission_ready_is_local_path: >-
      {{ ansible_connection | default('') == 'local' and _admission_ready_where is string and _admission_ready_where is match('[^{]+$')
         and _admission_ready_where.splitlines() | length == 1 }}
    _admission_ready_paths: "{{ _admission_ready_where.split(':') | select | map('expanduser') | map('realpath') | list }}"
