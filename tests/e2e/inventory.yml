---
kube_control_plane:
  hosts:
    node1:
      ansible_connection: local
      ansible_python_interpreter: "{{ ansible_playbook_python }}"
      # The node has no CoreDNS.
      kubeadm_ignore_preflight_errors: [CoreDNSUnsupportedPlugins, CoreDNSMigration]
      # The kubelet backs off from restarting a controller-manager that keeps losing its lease.
      admission_ready_timeout: 6m
      admission_ready_rehearse_retries: 12
      admission_ready_report: "{{ reports ~ '/upgrade.md' if reports is defined else '' }}"
kube_node:
  hosts:
    node1:
