---
# Each host stands for a cluster. The verdict is left to the caller, so that none stops the others.
- name: Admission ready | Survey this host's cluster
  ansible.builtin.include_tasks: check.yml
  when: admission_ready_enabled | bool
  vars:
    _admission_ready_entry: survey
    _admission_ready_stage:
      checks: "{{ ['all'] if admission_ready_checks in _admission_ready_unset else _admission_ready_given.checks }}"
