---
# Ansible warns of a dict of arguments everywhere but in module_defaults. There, a module's name must
# be literal and must exist, so each of the two names has its own file.
- name: Admission ready | Run the module
  ansible.builtin.include_tasks:
    file: module_in_{{ _admission_ready_install }}.yml

# The module hands them over under another key, or Ansible would print what the summary has.
- name: Admission ready | Keep the warnings
  ansible.builtin.set_fact:
    admission_ready_result: >-
      {{ admission_ready_result | dict2items | rejectattr('key', 'eq', '_warnings') | items2dict
         | combine({'warnings': admission_ready_result._warnings}) }}
  when: admission_ready_result._warnings is defined
  no_log: true
