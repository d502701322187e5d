---
- name: Admission ready | Guard the drain
  when: _admission_ready_on | bool
  vars:
    _admission_ready_stage: before_drain
  block:
    - name: Admission ready | Check the drain
      ansible.builtin.include_tasks: "{{ _admission_ready_check_there }}"

    - name: Admission ready | Take the verdict
      ansible.builtin.import_tasks: verdict.yml
