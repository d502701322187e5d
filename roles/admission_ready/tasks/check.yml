---
- name: Admission ready | Wait for the checks to pass
  admission_ready_stage:
    stage: "{{ _admission_ready_stage }}"
    nodes: "{{ _admission_ready_run | default([]) }}"
  register: _admission_ready_outcome
  # False would overrule the caller's own no_log.
  no_log: "{{ true if _admission_ready_holds_secrets | bool else omit }}"

- name: Admission ready | Summary
  ansible.builtin.debug:
    msg: "{{ _admission_ready_outcome.summary }}"
  when: _admission_ready_outcome.summary | default([]) | length > 0
