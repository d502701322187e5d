---
- name: Install the new kubelet
  ansible.builtin.file:
    src: "{{ new_programs }}/kubelet"
    dest: /usr/bin/kubelet
    state: link

- name: End the old kubelet, which node/kubelet.sh then replaces
  ansible.builtin.command: bash -c 'kill "$(cat /run/kubelet.pid)"'
  changed_when: true
