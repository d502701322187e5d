---
- name: Admission ready | Check
  ansible.builtin.import_tasks: module.yml

- name: Admission ready | Summary
  ansible.builtin.debug:
    msg: "{{ admission_ready_result.summary | default([admission_ready_result.msg]) }}"
