---
- name: Open the stale window
  ansible.builtin.command: "{{ testbed }} open-window {{ at_state }} --at-least 18 --resources pods nodes"
  # The window closes by itself.
  changed_when: false

- name: See the Job refused while the server looks healthy
  ansible.builtin.command: "{{ testbed }} probe {{ at_state }}"
  register: before
  changed_when: false
  failed_when: >-
    (before.stdout | from_json).healthz != 200 or 'paramKind' not in (before.stdout | from_json).message

- name: Run {{ entry_point }}
  ansible.builtin.include_role:
    name: admission_ready
    tasks_from: "{{ entry_point }}"

- name: See the Job admitted at the first try
  ansible.builtin.command: "{{ testbed }} probe {{ at_state }}"
  register: after
  changed_when: false
  failed_when: not (after.stdout | from_json).admitted

- name: See that the role waited, and for what
  ansible.builtin.assert:
    that:
      - admission_ready_result.ready
      - events == ['began', 'ended']
  vars:
    events: >-
      {{ admission_ready_result.timeline | selectattr('code', 'eq', 'policy_param_kind_stale') | map(attribute='event') }}
