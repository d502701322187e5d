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
      {% set by_host = dict(nodes | map(attribute='host') | zip(nodes)) -%}
      {{ ansible_play_hosts_all | select('in', by_host) | map('extract', by_host) | list }}
  block:
    - name: Admission ready | Leave each node its result
      ansible.builtin.set_fact:
        admission_ready_host_result: "{{ _admission_ready_one.result or {} }}"
      loop: "{{ _admission_ready_run }}"
      loop_control:
        loop_var: _admission_ready_one
      delegate_to: "{{ _admission_ready_one.host }}"
      delegate_facts: true
      no_log: true

    - name: Admission ready | Check the cluster
      ansible.builtin.include_tasks: "{{ _admission_ready_on_control_plane }}"

    - name: Admission ready | Put the results together, on a host that can run the module
      admission_ready_stage:
        stage: conclusion
        cluster: "{{ _admission_ready_outcome.result }}"
        nodes: "{{ _admission_ready_run }}"
      delegate_to: >-
        {{ (_admission_ready_run | selectattr('result.module_version', 'defined') | selectattr('result.module_version')
            | map(attribute='host') | list + _admission_ready_control_plane) | first }}
      register: _admission_ready_conclusion

    - name: Admission ready | Summary
      ansible.builtin.debug:
        msg: "{{ _admission_ready_conclusion.summary }}"
