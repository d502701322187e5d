---
- name: Admission ready | Run the module, and leave any failure to the summary
  ansible.builtin.import_tasks: module.yml
  ignore_errors: true # noqa: ignore-errors
  ignore_unreachable: true
