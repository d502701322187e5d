---
- name: Admission ready | Wait for the target
  vars:
    _admission_ready_stage:
      checks: "{{ ['upgraded', 'health'] if admission_ready_checks in _admission_ready_unset else _admission_ready_given.checks }}"
      nodes: "{{ _admission_ready_names or omit }}"

    # Without --limit every Node counts, also one that the inventory has forgotten.
    _admission_ready_limited: >-
      {{ ansible_play_hosts_all | select('in', groups.kube_control_plane | default([]) + groups.kube_node | default([])) | list
         if ansible_limit is defined and not admission_ready_nodes else [] }}
    _admission_ready_names: >-
      {%- set names = [] -%}
      {%- for host in _admission_ready_limited -%}
      {%-   set _ = names.append(hostvars[host].kube_override_hostname | default(host, true)) -%}
      {%- endfor -%}
      {{ names }}
    _admission_ready_leads: "{{ inventory_hostname == _admission_ready_leader or admission_ready_nodes | default([], true) | length > 0 }}"
  block:
    - name: Admission ready | Check, and leave an unreachable host to the verdict
      when: _admission_ready_leads | bool
      ignore_unreachable: true
      block:
        - name: Admission ready | Gather the facts that the inventory makes a node's name of
          ansible.builtin.setup:
            gather_subset: [min]
          delegate_to: "{{ _admission_ready_host }}"
          delegate_facts: true
          loop: "{{ _admission_ready_limited }}"
          loop_control:
            loop_var: _admission_ready_host
          when:
            - "'kube_override_hostname' in hostvars[_admission_ready_host] | list"
            - hostvars[_admission_ready_host].kube_override_hostname | default('?') is not match('[a-z0-9.-]*$')
          failed_when: false

        - name: Admission ready | Check from the first control-plane node
          ansible.builtin.include_tasks:
            file: check.yml
            apply:
              delegate_to: "{{ _admission_ready_control_plane | first }}"
          when: inventory_hostname != _admission_ready_control_plane | first

        # Delegating to this host would override a `delegate_to` of the caller's.
        - name: Admission ready | Check from here
          ansible.builtin.include_tasks: check.yml
          when: inventory_hostname == _admission_ready_control_plane | first

    - name: Admission ready | Take that host's result
      ansible.builtin.set_fact:
        admission_ready_result: >-
          {{ hostvars[_admission_ready_leader].admission_ready_result if _admission_ready_leader in ansible_play_batch
             else {'ready': false, 'msg': 'The checks did not finish on ' ~ _admission_ready_leader ~ '.'} }}
      when: not _admission_ready_leads | bool
      no_log: true

    - name: Admission ready | Stop every host, or warn once
      ansible.builtin.include_tasks: not_ready.yml
      when:
        - not admission_ready_result.ready | default(false)
        - admission_ready_on_failure == 'fail' or _admission_ready_leads | bool
      vars:
        _admission_ready_reason: >-
          {{ 'The upgrade has not landed. The summary above says why.' if admission_ready_result.blockers | default([])
             else admission_ready_result.msg }}
