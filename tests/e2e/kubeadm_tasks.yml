---
- name: Install the new kubeadm
  ansible.builtin.file:
    src: "{{ new_programs }}/kubeadm"
    dest: /usr/bin/kubeadm
    state: link
