---
- name: Admission ready | Begin
  ansible.builtin.import_tasks: begin.yml

- name: Admission ready | Check the cluster
  ansible.builtin.import_tasks: check.yml

- name: Admission ready | Stop or warn
  ansible.builtin.include_tasks: not_ready.yml
  when: not admission_ready_result.ready | default(false)
  vars:
    _admission_ready_reason: "{{ admission_ready_result.msg }}"
