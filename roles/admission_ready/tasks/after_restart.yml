---
# A server that has just restarted may not be listed yet, and admin.conf may lead to a load balancer.
# So the node's own is named: by kubespray's variables, or else by what kubeadm wrote on the node.
- name: Admission ready | Guard the writes after the restart
  when:
    - _admission_ready_on | bool
    - inventory_hostname in _admission_ready_control_plane
  vars:
    _admission_ready_entry: after_restart
    _admission_ready_folder: "{{ kube_config_dir | default('/etc/kubernetes') }}"
  block:
    - name: Admission ready | Read the address of this node's API server
      ansible.builtin.command:
        argv: [grep, advertise-address.endpoint, "{{ _admission_ready_folder }}/manifests/kube-apiserver.yaml"]
      register: _admission_ready_advertised
      when:
        - main_ip | default('', true) == ''
        # Another kubeconfig may be another cluster's.
        - admission_ready_kubeconfig == _admission_ready_folder ~ '/admin.conf'
      check_mode: false
      changed_when: false
      failed_when: false

    - name: Admission ready | Gate on the upgrade's writes
      ansible.builtin.include_tasks: gate.yml
      vars:
        _admission_ready_stage:
          checks: "{{ ['writes'] if admission_ready_checks in _admission_ready_unset else _admission_ready_given.checks }}"
          api_servers: "{{ [_admission_ready_own_server] if main_ip | default('') else _admission_ready_own_by_kubeadm }}"

        _admission_ready_own_server: >-
          https://{{ '[' ~ main_ip ~ ']' if ':' in main_ip else main_ip }}:{{ kube_apiserver_port | default(6443) }}
        _admission_ready_own_by_kubeadm: >-
          {{ _admission_ready_advertised.stdout | default('') | regex_findall('[][0-9a-f.:]+:[0-9]+')
             | map('regex_replace', '^', 'https://') | list }}
