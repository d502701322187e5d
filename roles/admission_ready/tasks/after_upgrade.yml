---
- name: Admission ready | See that the upgrade has landed
  when: admission_ready_enabled | bool
  vars:
    _admission_ready_entry: after_upgrade
    _admission_ready_play: "{{ [ansible_play_name, ansible_play_hosts_all] | string | hash('sha1') }}"
  block:
    - name: Admission ready | Note that this host has come so far
      ansible.builtin.set_fact:
        _admission_ready_reached: "{{ _admission_ready_play }}"

    # In a play with `serial`, the later batches are yet to be upgraded.
    - name: Admission ready | Choose one host to check for all, once all have come so far # noqa: run-once[task]
      ansible.builtin.set_fact:
        _admission_ready_leader: "{{ inventory_hostname }}"
        _admission_ready_is_last: >-
          {{ ansible_play_hosts | reject('in', ansible_play_batch) | map('extract', hostvars)
             | map(attribute='_admission_ready_reached', default='') | reject('eq', _admission_ready_play) | list | length == 0 }}
      run_once: true

    - name: Admission ready | Check the cluster
      ansible.builtin.include_tasks: after_upgrade_check.yml
      when: _admission_ready_is_last | bool or admission_ready_nodes | default([], true) | length > 0
