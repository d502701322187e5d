---
# Writes _admission_ready_results to the controller. The module renders them, on the host that it last ran on.
- name: Admission ready | Report to a file
  block:
    - name: Admission ready | Check the report's name
      ansible.builtin.assert:
        that: _admission_ready_format | length > 0
        fail_msg: admission_ready_report must end in .md, .xml or .json, and is {{ admission_ready_report }}.
        quiet: true

    - name: Admission ready | Make the report
      when: _admission_ready_has_claim | bool or not _admission_ready_is_gate | bool or not _admission_ready_results.ready | bool
      # Under --check too, the report is what the run is for.
      check_mode: false
      block:
        - name: Admission ready | Have the module render the report
          ansible.builtin.include_tasks:
            file: report_in_{{ _admission_ready_install }}.yml
          when: _admission_ready_format != 'json'

        - name: Admission ready | Save the report
          delegate_to: localhost
          become: false
          vars:
            ansible_become: false
          block:
            - name: Admission ready | Make the report's folder
              ansible.builtin.file: # noqa: risky-file-permissions
                path: "{{ _admission_ready_report | dirname }}"
                state: directory
              changed_when: false

            - name: Admission ready | Write the report's file
              ansible.builtin.copy: # noqa: risky-file-permissions
                content: >-
                  {{ _admission_ready_rendering.document
                     if _admission_ready_format != 'json' and _admission_ready_rendering.document is defined
                     else _admission_ready_plain_report }}
                dest: "{{ _admission_ready_report }}"
              diff: false
              changed_when: false

        - name: Admission ready | Keep the report's path
          ansible.builtin.set_fact:
            admission_ready_report_path: "{{ _admission_ready_report }}"

        - name: Admission ready | Say where the report is
          ansible.builtin.debug:
            msg: The report is in {{ admission_ready_report_path }}.

  # A host that failed here by itself would drop out of an upgrade that goes on.
  rescue:
    - name: Admission ready | Stop or warn without a report
      ansible.builtin.include_tasks: not_ready.yml
      vars:
        _admission_ready_reason: "No report was written: {{ ansible_failed_result.msg }}"
