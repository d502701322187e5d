---
# Waits until the whole cluster is at the target. Name it last on kubespray's command line, or run it alone:
#
#   ansible-playbook -i INVENTORY --become k8s_upgrade.preflight.after_upgrade -e kube_version=1.34.3
- name: Group the hosts as kubespray does
  hosts: all
  gather_facts: false
  tags: [always, admission_ready]
  tasks:
    - name: Make the groups
      ansible.builtin.import_tasks: tasks/groups.yml

- name: See that the upgrade has landed
  hosts: kube_control_plane:kube_node
  gather_facts: false
  tags: [always, admission_ready]
  # As in kubespray's own plays.
  environment:
    HTTPS_PROXY: ""
    https_proxy: ""
  vars_files:
    - vars/role.yml
  vars:
    admission_ready_enabled: true
  tasks:
    - name: Take kubespray's defaults
      ansible.builtin.import_tasks: tasks/beside_kubespray.yml

    - name: Wait for every API server, control-plane Pod, kubelet and kube-proxy
      ansible.builtin.include_role:
        name: "{{ _admission_ready_role }}"
        tasks_from: after_upgrade
