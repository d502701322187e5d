---
- name: Admission ready | Gate on the upgrade's writes
  ansible.builtin.include_tasks: gate.yml
  when: _admission_ready_on | bool and _admission_ready_is_control_plane | bool
  vars:
    _admission_ready_stage: after_restart
