---
- name: Admission ready | Run the module, and leave any failure to the summary
  ignore_errors: true # noqa: ignore-errors
  ignore_unreachable: true
  block:
    - name: Admission ready | Check
      ansible.builtin.import_tasks: module.yml

    - name: Admission ready | Check again, allowing for what kubespray will write from a mended inventory
      ansible.builtin.include_tasks: module.yml
      when:
        - admission_ready_kubespray | bool
        - _admission_ready_mended | length > 0
      vars:
        _admission_ready_also_ignored: "{{ _admission_ready_mended }}"
