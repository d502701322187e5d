---
# Runs the host check on _admission_ready_host, and notes there what the cluster's check must know of it.
- name: Admission ready | Survey a node
  delegate_to: "{{ _admission_ready_host }}"
  vars:
    # A host outside the batch has only its inventory, and shares what the leader has from the play.
    # A value that has beaten the leader's inventory beats every host's.
    _admission_ready_its: >-
      {%- set own, mine, its = hostvars[_admission_ready_host], hostvars[inventory_hostname], {} -%}
      {%- for name in ['drain_nodes', 'upgrade_node_always_cordon', 'admission_ready_host_root',
                       'admission_ready_waive', 'admission_ready_ignore', 'admission_ready_strict'] -%}
      {%-   set here = query('ansible.builtin.vars', name, default='') | first -%}
      {%-   set value = here if _admission_ready_host == inventory_hostname or here != mine[name] | default(here)
                        else own[name] | default(none if here == mine[name] | default(none) else here) -%}
      {%-   set _ = its.update({} if value in [none, '', [], {}] else {name: value}) -%}
      {%- endfor -%}
      {{ its | to_json | from_json if ansible_version.full is version('2.19', '<') else its }}
    _admission_ready_own: >-
      {%- set own = {} if _admission_ready_host == inventory_hostname else hostvars[_admission_ready_host] -%}
      {%- set name = own.kube_override_hostname | default('') if own else kube_override_hostname | default('') -%}
      {%- set nodes = own.admission_ready_nodes | default([]) if own else admission_ready_nodes -%}
      {%- set nodes = [nodes or []] | flatten | join(',') | split(',') | map('trim') | select | list -%}
      {%- set its = _admission_ready_its -%}
      {{ {'host': _admission_ready_host,
          'name': name or _admission_ready_host,
          'drained_as': nodes or [name or _admission_ready_host],
          'is_guessed': not (nodes or name),
          'drains': its.drain_nodes | default(true) | bool,
          'always_cordon': its.upgrade_node_always_cordon | default(false) | bool} }}

    _admission_ready_checks_host: "{{ admission_ready_checks in _admission_ready_unset or 'host' in _admission_ready_given.checks }}"
    _admission_ready_stage:
      checks: [host]
      given_ignore: >-
        {{ [_admission_ready_its.admission_ready_ignore | default([])] | flatten | join(',') | split(',') | map('trim') | select | list }}
      overrides:
        host_root: "{{ _admission_ready_its.admission_ready_host_root | default(omit) }}"
        waive: "{{ _admission_ready_its.admission_ready_waive | default(omit) }}"
        strict: "{{ _admission_ready_its.admission_ready_strict | default(omit) }}"
        # Files do not heal, and the cluster's credentials stay away from the workers.
        retries: 0
        successes: 1
        kubeconfig: >-
          {{ admission_ready_kubeconfig or omit if _admission_ready_host in groups.kube_control_plane | default([]) else omit }}
        probes: []

    _admission_ready_inventory:
      host: "{{ _admission_ready_host }}"
      is_control_plane: "{{ _admission_ready_host in _admission_ready_control_plane }}"
      variables: "{{ _admission_ready_read.variables }}"
  block:
    - name: Admission ready | Gather the facts that the inventory makes the node's name of
      ansible.builtin.setup:
        gather_subset: [min]
      delegate_facts: true
      when:
        - _admission_ready_own.is_guessed
        - "'kube_override_hostname' in hostvars[_admission_ready_host] | list"
      # The check then says what is wrong with the node.
      failed_when: false
      ignore_unreachable: true

    - name: Admission ready | Read what kubespray will write the node's files from
      admission_ready_inventory:
        names: "{{ _admission_ready_written_from if admission_ready_kubespray | bool else [] }}"
      register: _admission_ready_read
      no_log: true

    - name: Admission ready | Check the node's files
      ansible.builtin.import_tasks: before_upgrade_judge.yml
      when: _admission_ready_checks_host | bool
      vars:
        _admission_ready_inventories: ["{{ _admission_ready_inventory }}"]

    - name: Admission ready | Keep the node's result
      ansible.builtin.set_fact:
        admission_ready_host_result: "{{ _admission_ready_node_result }}"
        _admission_ready_node: >-
          {{ _admission_ready_own
             | combine({'survey': _admission_ready_survey, 'result': _admission_ready_node_result, 'inventory': _admission_ready_inventory}) }}
      vars:
        _admission_ready_node_result: "{{ _admission_ready_whole_result if _admission_ready_checks_host | bool else {} }}"
      delegate_facts: true
      no_log: true
