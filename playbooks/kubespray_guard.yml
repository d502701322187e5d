---
# Guards kubespray's upgrade with no edit to kubespray. Name it first on the same command line:
#
#   ansible-playbook -i INVENTORY --become k8s_upgrade.preflight.kubespray_guard upgrade-cluster.yml
- name: Group the hosts as kubespray does
  hosts: all
  gather_facts: false
  tags: [always, admission_ready]
  tasks:
    - name: Make the groups
      ansible.builtin.import_tasks: tasks/groups.yml

- name: Check the cluster before kubespray upgrades it
  hosts: kube_control_plane:kube_node:calico_rr
  gather_facts: false
  any_errors_fatal: true
  # The same --tags go to kubespray's playbook.
  tags: [always, admission_ready]
  # As in kubespray's own plays.
  environment:
    HTTPS_PROXY: ""
    https_proxy: ""
  vars_files:
    - vars/role.yml
  tasks:
    - name: Take kubespray's defaults, turn the role on, and add the after_restart gate to kubespray's hooks
      ansible.builtin.import_tasks: tasks/beside_kubespray.yml
      vars:
        _admission_ready_hook: "{{ playbook_dir }}/tasks/after_restart_hook.yml"
        _admission_ready_unless_set:
          admission_ready_enabled: "{{ kubeadm_upgrade_preflight_check_enabled | default(true) }}"
          admission_ready_role: "{{ _admission_ready_role if _admission_ready_installed | bool else playbook_dir ~ '/roles/admission_ready' }}"
          # kubespray itself needs no program to run from Ansible's temporary folder on a worker.
          admission_ready_require_host_check: false

    - name: Check the cluster and every node of this run
      ansible.builtin.include_role:
        name: "{{ admission_ready_role }}"
        tasks_from: before_upgrade
