---
- name: Admission ready | Look at other nodes
  admission_ready_stage:
    stage: node
    host: "{{ _admission_ready_host }}"
  loop: "{{ _admission_ready_hosts | default(ansible_play_hosts_all) | select('in', _admission_ready_nodes) | list }}"
  loop_control: {loop_var: _admission_ready_host}
  when: hostvars[_admission_ready_host].admission_ready_enabled | default(true) | bool
  delegate_to: "{{ _admission_ready_host }}"
  delegate_facts: true
  register: _admission_ready_others
  no_log: true
