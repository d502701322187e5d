---
- name: Admission ready | Check from another host
  ansible.builtin.include_tasks:
    file: check.yml
    apply: {delegate_to: "{{ _admission_ready_delegate }}"}
