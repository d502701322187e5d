---
- name: Admission ready | Let no report of an earlier run pass for this one's
  when:
    - admission_ready_report | default('', true) | length > 0
    - _admission_ready_format | length > 0
  delegate_to: localhost
  become: false
  check_mode: false
  vars:
    ansible_become: false
  block:
    - name: Admission ready | Claim the report's path, unless an earlier entry point has
      ansible.builtin.set_fact:
        "{{ _admission_ready_claim }}": "{{ _admission_ready_writer }}"
      when: _admission_ready_claim not in hostvars.localhost
      delegate_facts: true

    - name: Admission ready | Remove the old report
      ansible.builtin.file:
        path: "{{ _admission_ready_report }}"
        state: absent
      when: _admission_ready_report is file
      changed_when: false
      # Writing the new one says what is wrong with the place.
      failed_when: false

# Under an entry point's own name, Ansible would refuse them before the tasks above.
- name: Admission ready | Check the variables
  ansible.builtin.validate_argument_spec:
    argument_spec: "{{ (lookup('ansible.builtin.file', role_path ~ '/meta/argument_specs.yml') | from_yaml).argument_specs.variables.options }}"
