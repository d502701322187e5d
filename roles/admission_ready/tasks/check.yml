---
- name: Admission ready | Check
  ansible.builtin.import_tasks: module.yml

- name: Admission ready | Summary
  ansible.builtin.debug:
    msg: "{{ admission_ready_result.summary | default([admission_ready_result.msg]) }}"

- name: Admission ready | Write the report
  ansible.builtin.include_tasks: report.yml
  when: admission_ready_report | default('', true) | length > 0
  vars:
    _admission_ready_results:
      ready: "{{ admission_ready_result.ready | default(false) }}"
      cluster: "{{ _admission_ready_whole_result }}"
      nodes: {}
