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
      - blockers | map(attribute='outlook') | unique == ['permanent']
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
    - name: See that the role stopped the play in the module's words
      ansible.builtin.assert:
        that: ansible_failed_result.msg == admission_ready_result.msg
