---
# Ansible warns of a dict of arguments everywhere but in module_defaults. There, a module's name must
# be literal and must exist, so each of the two names has its own file.
- name: Admission ready | Run the module
  ansible.builtin.include_tasks:
    file: module_in_{{ 'collection' if ansible_collection_name == 'k8s_upgrade.preflight' else 'library' }}.yml
