---
- name: Admission ready | Run the module, and leave any failure to the summary
  ignore_errors: true # noqa: ignore-errors
  ignore_unreachable: true
  block:
    - name: Admission ready | Check
      ansible.builtin.import_tasks: module.yml

    # This fails, and nothing counts as mended, if the inventory's settings need what is not known yet.
    - name: Admission ready | See which refused gates and flags the inventory no longer sets
      ansible.builtin.set_fact:
        _admission_ready_mended_codes: "{{ _admission_ready_mended }}"
      register: _admission_ready_mending
      when:
        - admission_ready_kubespray | bool
        - _admission_ready_refusals | length > 0

    - name: Admission ready | Check again, allowing for what kubespray will write from a mended inventory
      ansible.builtin.include_tasks: module.yml
      when: _admission_ready_also_ignored | length > 0
      vars:
        _admission_ready_also_ignored: "{{ _admission_ready_mending.ansible_facts._admission_ready_mended_codes | default([]) }}"
