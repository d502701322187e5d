---
# For kubespray's post_upgrade_hooks, which run just before the uncordon.
- name: Admission ready | after_restart
  ansible.builtin.include_role:
    name: "{{ admission_ready_role | default('k8s_upgrade.preflight.admission_ready') }}"
    tasks_from: after_restart
    apply:
      tags: [always, admission_ready]
  tags: [always, admission_ready]
