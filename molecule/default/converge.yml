---
- name: Gate an upgrade that starts in the stale window
  hosts: node1
  gather_facts: false
  tasks:
    - name: Check before the drain
      ansible.builtin.include_role:
        name: admission_ready
        tasks_from: before_drain

    - name: Wait out the window before kubeadm upgrade apply
      ansible.builtin.import_tasks: tasks/through_the_window.yml
      vars:
        entry_point: main

    - name: Check after the restart
      ansible.builtin.include_role:
        name: admission_ready
        tasks_from: after_restart
