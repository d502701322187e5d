---
- name: Admission ready | Begin
  ansible.builtin.import_tasks: begin.yml

# Each node of the batch checks itself. One of them, the leader, then does all the rest.
- name: Admission ready | Tell this survey's results from older ones # noqa: run-once[task]
  ansible.builtin.set_fact:
    _admission_ready_survey: "{{ now(utc=true).isoformat() }}"
  run_once: true

- name: Admission ready | Check this node
  ansible.builtin.include_tasks: before_upgrade_node.yml
  when: inventory_hostname in _admission_ready_cluster_nodes
  vars:
    _admission_ready_host: "{{ inventory_hostname }}"

- name: Admission ready | Choose the leader, a control-plane node if there is one # noqa: run-once[task]
  ansible.builtin.set_fact:
    _admission_ready_leader: >-
      {{ (_admission_ready_control_plane | select('in', _admission_ready_done) | list + [inventory_hostname]) | first }}
    _admission_ready_left: "{{ ansible_play_hosts_all | select('in', _admission_ready_cluster_nodes) | reject('in', _admission_ready_done) | list }}"
  vars:
    _admission_ready_done: "{{ _admission_ready_surveyed | map(attribute='host') | list }}"
  run_once: true

- name: Admission ready | Lead
  when: inventory_hostname == _admission_ready_leader
  block:
    - name: Admission ready | Check the nodes outside this batch
      ansible.builtin.include_tasks: before_upgrade_node.yml
      loop: "{{ _admission_ready_left }}"
      loop_control:
        loop_var: _admission_ready_host
      when: hostvars[_admission_ready_host].admission_ready_enabled | default(true) | bool

    - name: Admission ready | Gather the nodes' results
      ansible.builtin.set_fact:
        _admission_ready_run: "{{ _admission_ready_surveyed }}"
      no_log: true

    - name: Admission ready | Check the cluster from the first control-plane node
      ansible.builtin.include_tasks:
        file: before_upgrade_cluster.yml
        apply:
          delegate_to: "{{ _admission_ready_control_plane | first }}"
      when: inventory_hostname != _admission_ready_control_plane | first

    # Delegating to this host would override a `delegate_to` of the caller's.
    - name: Admission ready | Check the cluster from here
      ansible.builtin.include_tasks: before_upgrade_cluster.yml
      when: inventory_hostname == _admission_ready_control_plane | first

    - name: Admission ready | Report
      ansible.builtin.include_tasks: before_upgrade_report.yml

- name: Admission ready | Take no missing verdict for a pass
  ansible.builtin.include_tasks: not_ready.yml
  when: _admission_ready_kept.survey | default('') != _admission_ready_survey
  vars:
    _admission_ready_reason: "The checks did not finish on {{ _admission_ready_leader }}."
