---
- name: Admission ready | See that the upgrade has landed
  when:
    - admission_ready_enabled | bool
    # In a play with `serial`, the later batches are yet to be upgraded.
    - admission_ready_nodes | default([], true) | length > 0 or ansible_play_hosts | last in ansible_play_batch
  vars:
    _admission_ready_entry: after_upgrade
    _admission_ready_stage:
      checks: "{{ ['upgraded', 'health'] if admission_ready_checks in _admission_ready_unset else _admission_ready_given.checks }}"
      nodes: "{{ _admission_ready_limited or omit }}"

    # Without --limit every Node counts, also one that the inventory has forgotten.
    _admission_ready_limited: >-
      {%- set names, all = [], groups.kube_control_plane | default([]) + groups.kube_node | default([]) -%}
      {%- for host in ansible_play_hosts_all if host in all and ansible_limit is defined -%}
      {%-   set _ = names.append(hostvars[host].kube_override_hostname | default(host, true)) -%}
      {%- endfor -%}
      {{ names }}
    _admission_ready_leads: "{{ inventory_hostname == _admission_ready_leader or admission_ready_nodes | default([], true) | length > 0 }}"
  block:
    - name: Admission ready | Choose the host that checks for all # noqa: run-once[task]
      ansible.builtin.set_fact:
        _admission_ready_leader: "{{ inventory_hostname }}"
      run_once: true

    - name: Admission ready | Check from the first control-plane node
      ansible.builtin.include_tasks:
        file: check.yml
        apply:
          delegate_to: "{{ _admission_ready_control_plane | first }}"
      when:
        - _admission_ready_leads | bool
        - inventory_hostname != _admission_ready_control_plane | first

    # Delegating to this host would override a `delegate_to` of the caller's.
    - name: Admission ready | Check from here
      ansible.builtin.include_tasks: check.yml
      when:
        - _admission_ready_leads | bool
        - inventory_hostname == _admission_ready_control_plane | first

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
