---
- name: The moment before kubeadm upgrade apply
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Wait until kubeadm's health check will pass
      admission_ready:
        kubeconfig: "{{ kubeconfig }}"
        timeout: 2m
      register: gate

    - name: Show what it waited for
      ansible.builtin.debug:
        var: gate.summary
