---
- name: Start a control plane with one node
  hosts: node1
  gather_facts: false
  tasks:
    - name: Start etcd, the API server and the disruption controller
      ansible.builtin.command: "{{ testbed }} up {{ at_state }} --controllers disruption"
      register: started
      changed_when: true

    - name: Keep kubectl at hand
      ansible.builtin.file:
        src: "{{ (started.stdout | from_json).kubectl }}"
        dest: "{{ state }}/kubectl"
        state: link

    - name: Add a Ready node
      ansible.builtin.command: "{{ kubectl }} {{ item }}"
      loop:
        - create --filename files/node.yml
        - taint node node1 node.kubernetes.io/not-ready-
      changed_when: true
