---
- name: Install the new kubelet and kubectl
  ansible.builtin.file:
    src: "{{ new_programs }}/{{ item }}"
    dest: /usr/bin/{{ item }}
    state: link
  loop: [kubelet, kubectl]

- name: Restart the kubelet
  ansible.builtin.systemd_service:
    name: kubelet
    state: restarted
    daemon_reload: true
