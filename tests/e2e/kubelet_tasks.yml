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

- name: Install the new kubelet
  ansible.builtin.file:
    src: "{{ new_programs }}/kubelet"
    dest: /usr/bin/kubelet
    state: link

- name: End the old kubelet, which node/kubelet.sh then replaces
  ansible.builtin.command: bash -c 'kill "$(cat /run/kubelet.pid)"'
  changed_when: true
