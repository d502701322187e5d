---
- name: Admission ready | See that the upgrade has landed
  # An include, so that run_once there picks among the hosts that have come.
  ansible.builtin.include_tasks: after_upgrade_batch.yml
  when: _admission_ready_on | bool
  vars:
    _admission_ready_entry: after_upgrade
    _admission_ready_play: "{{ [ansible_play_name, ansible_play_hosts_all] | string | hash('sha1') }}"
