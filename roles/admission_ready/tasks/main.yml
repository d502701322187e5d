---
# Each entry point includes its work, so that a role that is off prints next to nothing.
- name: Admission ready | Guard kubeadm upgrade apply
  when: _admission_ready_on | bool and _admission_ready_is_first | bool
  vars:
    _admission_ready_stage: main
  block:
    - name: Admission ready | Gate on kubeadm's health check
      ansible.builtin.include_tasks: gate.yml

    - name: Admission ready | Rehearse kubeadm's preflight
      ansible.builtin.include_tasks: rehearse.yml
      when: admission_ready_rehearse | bool and not ansible_check_mode
