---
# Each host stands for a cluster. The verdict is left to the caller, so that none stops the others.
- name: Admission ready | Survey this host's cluster
  ansible.builtin.include_tasks: gate.yml
  when: _admission_ready_on | bool
  vars:
    _admission_ready_stage: survey
