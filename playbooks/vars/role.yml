---
# The role's name where these playbooks are: in the installed collection, or in a checkout.
_admission_ready_installed: "{{ playbook_dir is search('/ansible_collections/k8s_upgrade/preflight/playbooks$') }}"
_admission_ready_role: "{{ 'k8s_upgrade.preflight.' if _admission_ready_installed | bool else '' }}admission_ready"
