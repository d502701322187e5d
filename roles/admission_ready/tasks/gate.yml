---
- name: Admission ready | Check
  ansible.builtin.import_tasks: check.yml

- name: Admission ready | Take the verdict
  ansible.builtin.import_tasks: verdict.yml
