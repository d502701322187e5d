---
- name: Admission ready | Wait for the checks to pass
  admission_ready:
  module_defaults:
    admission_ready: "{{ _admission_ready_arguments }}"
  register: admission_ready_result
  # The verdict follows the summary.
  failed_when: false
  # False would overrule the caller's own no_log.
  no_log: "{{ true if _admission_ready_holds_secrets | bool else omit }}"
