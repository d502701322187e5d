---
- name: Warn in {{ entry_point }}
  ansible.builtin.include_role:
    name: admission_ready
    tasks_from: "{{ entry_point }}"
  vars:
    admission_ready_on_failure: warn

- name: See that the play went on with the diagnosis
  ansible.builtin.assert:
    that:
      - not admission_ready_result.ready
      - blockers | map(attribute='code') | unique == [code]
      - blockers | map(attribute='outlook') | unique == [outlook | default('permanent')]
  vars:
    blockers: "{{ admission_ready_result.findings | selectattr('severity', 'eq', 'blocker') }}"

- name: Expect a failure
  block:
    - name: Fail in {{ entry_point }}
      ansible.builtin.include_role:
        name: admission_ready
        tasks_from: "{{ entry_point }}"

    - name: Notice that the role went on
      ansible.builtin.fail:
        msg: The role did not stop the play.
  rescue:
    - name: See that it was the role that stopped the play
      ansible.builtin.assert:
        that: >-
          'The summary above' in ansible_failed_result.msg if entry_point.endswith('_upgrade')
          else ansible_failed_result.msg == admission_ready_result.msg
