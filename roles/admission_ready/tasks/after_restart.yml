---
- name: Admission ready | Guard the writes after the restart
  ansible.builtin.include_tasks: gate.yml
  when:
    - admission_ready_enabled | bool
    - inventory_hostname in _admission_ready_control_plane
  vars:
    _admission_ready_stage:
      checks: "{{ ['writes'] if admission_ready_checks in _admission_ready_unset else _admission_ready_given.checks }}"
      # A server that has just restarted may not be listed yet, and admin.conf may lead to a load balancer.
      api_servers: "{{ [_admission_ready_own_server] if main_ip | default('') else [] }}"

    _admission_ready_own_server: >-
      https://{{ '[' ~ main_ip ~ ']' if ':' in main_ip else main_ip }}:{{ kube_apiserver_port | default(6443) }}
