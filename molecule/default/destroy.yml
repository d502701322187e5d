---
- name: End the control plane
  hosts: node1
  gather_facts: false
  tasks:
    - name: End its processes and remove its files
      ansible.builtin.command: "{{ testbed }} down {{ at_state }}"
      changed_when: true
