---
- name: Admission ready | See that the upgrade has landed
  # An include, so that run_once there picks among the hosts that have come.
  ansible.builtin.include_tasks: after_upgrade_batch.yml
  when: _admission_ready_on | bool
  vars:
    _admission_ready_stage: after_upgrade
    # With `nodes`, each host checks those by itself.
    _admission_ready_leader: "{{ inventory_hostname if admission_ready_nodes else _admission_ready_chosen }}"
    _admission_ready_writer: after_upgrade{{ '.' ~ inventory_hostname | replace('/', '_') if admission_ready_nodes else '' }}
    _admission_ready_is_due: "{{ _admission_ready_awaited | int == 0 or admission_ready_nodes | default([], true) | length > 0 }}"
