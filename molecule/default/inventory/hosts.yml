---
all:
  hosts:
    node1:
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    state: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/testbed"
    testbed: "{{ ansible_playbook_python | quote }} -m testbed"
    at_state: "--state {{ state | quote }}"
    kubectl: "{{ (state ~ '/kubectl') | quote }} --kubeconfig {{ admission_ready_kubeconfig | quote }}"

    admission_ready_enabled: true
    admission_ready_kubeconfig: "{{ state }}/admin.conf"
