---
- name: Expect a failure while the kubelet is old
  block:
    - name: Run after_upgrade
      ansible.builtin.include_role:
        name: admission_ready
        tasks_from: after_upgrade
      vars:
        admission_ready_retries: 0
        admission_ready_report: "{{ reports }}/midway.json"
  rescue:
    - name: Say so
      ansible.builtin.debug:
        msg: after_upgrade stopped the play

- name: Install and restart the new kubelet
  ansible.builtin.import_tasks: kubelet_tasks.yml
