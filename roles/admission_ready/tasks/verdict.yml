---
- name: Admission ready | Keep the result
  ansible.builtin.set_fact:
    admission_ready_result: "{{ _admission_ready_verdict.result }}"
    admission_ready_verdict: "{{ _admission_ready_verdict.verdict | default('blocked') }}"
    admission_ready_report_path: "{{ _admission_ready_verdict.path | default(omit) }}"
  # The summary has said it, and -v would print it again for each host.
  no_log: true

- name: Admission ready | Stop the upgrade
  ansible.builtin.fail:
    msg: "{{ _admission_ready_verdict.failure }}"
  when: _admission_ready_verdict.failure | length > 0 and _admission_ready_explains is not defined
