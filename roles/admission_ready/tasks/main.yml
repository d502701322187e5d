---
# Every entry point includes its work dynamically: a task that names a missing module fails
# when it is parsed, even under `when: false`.
- name: Admission ready | Guard kubeadm upgrade apply
  when:
    - _admission_ready_on | bool
    - inventory_hostname == _admission_ready_first
  vars:
    _admission_ready_entry: main
    _admission_ready_stage:
      checks: "{{ ['kubeadm'] if admission_ready_checks in _admission_ready_unset else _admission_ready_given.checks }}"
  block:
    - name: Admission ready | Gate on kubeadm's health check
      ansible.builtin.include_tasks: gate.yml

    - name: Admission ready | Rehearse kubeadm's preflight
      ansible.builtin.include_tasks: rehearse.yml
      when:
        - admission_ready_rehearse | bool
        - not ansible_check_mode
