---
- name: Admission ready | Check the files of the nodes outside this batch
  ansible.builtin.import_tasks: other_nodes.yml
  vars:
    _admission_ready_hosts: "{{ ansible_play_hosts_all | reject('in', _admission_ready_kept.came) | list }}"

- name: Admission ready | Judge the whole run
  vars:
    _admission_ready_stage: cluster
    _admission_ready_run: >-
      {% set outcomes = _admission_ready_kept.came | map('extract', hostvars, '_admission_ready_node') | list + _admission_ready_others.results -%}
      {% set nodes = outcomes | selectattr('node', 'defined') | map(attribute='node') | list -%}
      {% set by_host = dict(nodes | map(attribute='host.name') | zip(nodes)) -%}
      {{ ansible_play_hosts_all | select('in', by_host) | map('extract', by_host) | list }}
  block:
    - name: Admission ready | Check the cluster
      ansible.builtin.include_tasks: "{{ _admission_ready_check_there }}"

    - name: Admission ready | Check the nodes' files for each step, if the target takes several
      ansible.builtin.include_tasks: other_nodes.yml
      when: _admission_ready_outcome.departure | default(none) is mapping

    - name: Admission ready | Leave each node its result
      ansible.builtin.set_fact:
        admission_ready_host_result: "{{ _admission_ready_one.result or {} }}"
      loop: "{{ _admission_ready_run }}"
      loop_control: {loop_var: _admission_ready_one}
      delegate_to: "{{ _admission_ready_one.host.name }}"
      delegate_facts: true
      no_log: true

    - name: Admission ready | Put the results together, on a host that can run the module
      ansible.builtin.include_tasks: "{{ _admission_ready_check_there }}"
      vars:
        _admission_ready_stage: conclusion
        _admission_ready_delegate: >-
          {{ (([] if _admission_ready_outcome.result.module_version | default('') else _admission_ready_able) + _admission_ready_control_plane) | first }}
        _admission_ready_able: "{{ _admission_ready_run | selectattr('result') | selectattr('result.checks') | map(attribute='host.name') | list }}"

- name: Admission ready | Keep the verdict for every batch
  ansible.builtin.set_fact:
    _admission_ready_concluded: "{{ {_admission_ready_kept.at: _admission_ready_outcome} }}"
  no_log: true
