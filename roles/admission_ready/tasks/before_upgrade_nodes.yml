---
- name: Admission ready | Check this node's files
  admission_ready_stage:
    stage: node
  delegate_to: "{{ inventory_hostname }}"
  register: _admission_ready_node
  when: inventory_hostname in _admission_ready_nodes
  # The result holds the inventory's settings.
  no_log: true

- name: Admission ready | Choose the leader, a control-plane node if there is one # noqa: run-once[task]
  ansible.builtin.set_fact:
    _admission_ready_surveyed:
      play: "{{ _admission_ready_play }}"
      at: "{{ now(utc=true).isoformat() }}"
      came: "{{ _admission_ready_came or [inventory_hostname] }}"
      leader: "{{ (_admission_ready_control_plane | select('in', _admission_ready_came) | list + [inventory_hostname]) | first }}"
  vars:
    _admission_ready_came: >-
      {{ ansible_play_batch | map('extract', hostvars) | map(attribute='_admission_ready_node', default={}) | selectattr('include', 'defined')
         | selectattr('include', 'eq', _admission_ready_node.include | default('')) | map(attribute='node.host.name') | list }}
  delegate_to: "{{ ansible_play_hosts_all | first }}"
  delegate_facts: true
  run_once: true

- name: Admission ready | Lead
  ansible.builtin.include_tasks: before_upgrade_leader.yml
  when: inventory_hostname == _admission_ready_leader
