---
- name: Admission ready | Stop the upgrade
  ansible.builtin.fail:
    msg: "{{ _admission_ready_reason }}"
  when: admission_ready_on_failure == 'fail'

- name: Admission ready | Warn and go on
  ansible.builtin.debug:
    msg: "WARNING: {{ _admission_ready_reason }} Going on, because admission_ready_on_failure is warn."
