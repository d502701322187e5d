---
- name: Admission ready | Check from the first control-plane node
  ansible.builtin.include_tasks:
    file: check.yml
    apply:
      delegate_to: "{{ _admission_ready_control_plane | first }}"
