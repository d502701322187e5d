---
# For the playbooks that run beside kubespray's. Its defaults hold kube_version, and the way through a bastion.
- name: Admission ready | Find the kubespray that will run # noqa: run-once[task]
  admission_ready_kubespray:
  register: _admission_ready_kubespray
  run_once: true

- name: Admission ready | Take its defaults for the rest of the play
  ansible.builtin.include_role:
    name: "{{ _admission_ready_kubespray.defaults }}"
    public: true
    # Before kubespray 2.28, that role also has tasks.
    apply:
      when: false
  when: _admission_ready_kubespray.defaults is defined
