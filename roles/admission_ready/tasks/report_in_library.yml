---
- name: Admission ready | Render the report
  admission_ready:
    _role:
      document: "{{ _admission_ready_document }}"
  register: _admission_ready_rendering
  # A plainer report is written then.
  failed_when: false
  ignore_unreachable: true
  no_log: true
