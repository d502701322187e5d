---
- name: Admission ready | List the nodes, since kubespray cordons only the Ready and schedulable
  ansible.builtin.command:
    argv:
      - "{{ bin_dir | default('/usr/local/bin') }}/kubectl"
      - --kubeconfig={{ kube_config_dir | default('/etc/kubernetes') }}/admin.conf
      - --request-timeout=30s
      - get
      - nodes
      - --no-headers
  register: _admission_ready_listing
  when: admission_ready_kubespray | bool
  check_mode: false
  changed_when: false
  # The check says why the cluster does not answer.
  failed_when: false
  ignore_errors: true
  ignore_unreachable: true

- name: Admission ready | Work out what the upgrade will do
  ansible.builtin.set_fact:
    _admission_ready_plan: >-
      {%- set listed = _admission_ready_listing.rc | default(1) == 0 -%}
      {%- set rows = _admission_ready_listing.stdout_lines | default([]) | map('split') | list -%}
      {%- set cordonable = rows | selectattr(1, 'eq', 'Ready') | map('first') | list -%}
      {%- set drained, cordoned = [], [] -%}
      {%- for node in _admission_ready_run -%}
      {%-   set anyway = node.always_cordon or not listed -%}
      {%-   for name in node.drained_as if node.drains and (anyway or name in cordonable or name not in rows | map('first')) -%}
      {%-     set _ = drained.append(name) -%}
      {%-   endfor -%}
      {%-   if admission_ready_kubespray | bool and node.host == _admission_ready_first and (anyway or node.name in cordonable) -%}
      {%-     set _ = cordoned.append(node.name) -%}
      {%-   endif -%}
      {%- endfor -%}
      {%- set schedulable = rows | rejectattr(1, 'search', 'SchedulingDisabled') | map('first') | list -%}
      {%- set names = _admission_ready_run | map(attribute='drained_as') | flatten | unique | list -%}
      {{ {'names': names, 'drained': drained | unique, 'cordoned': cordoned, 'skips_job': listed and schedulable == cordoned} }}

- name: Admission ready | Check the cluster
  ansible.builtin.import_tasks: before_upgrade_judge.yml
  when: _admission_ready_checks_cluster | bool
  vars:
    _admission_ready_inventories: "{{ _admission_ready_run | map(attribute='inventory') | selectattr('is_control_plane') | list }}"
    _admission_ready_stage:
      checks: "{{ _admission_ready_cluster_checks }}"
      role:
        rest: "{{ _admission_ready_run | map(attribute='result') | map(attribute='waived', default=[]) | flatten }}"
      ignore: >-
        {{ _admission_ready_drain_tolerated
           + (['node_missing'] if admission_ready_kubespray | bool
              or _admission_ready_in_kubespray | bool and _admission_ready_run | selectattr('is_guessed') | list else [])
           + ([] if _admission_ready_applies | bool else _admission_ready_apply_codes)
           + ([] if _admission_ready_upgrades_control_plane | bool else ['mirror_pod_missing', 'control_plane_degraded']) }}
      kubeadm_ignore_preflight_errors: >-
        {{ ['CreateJob', 'ControlPlaneNodesReady'] if not _admission_ready_applies | bool
           else ['CreateJob'] if _admission_ready_plan.skips_job else [] }}
      cordoned_first: "{{ _admission_ready_plan.cordoned }}"
      overrides:
        nodes: "{{ (_admission_ready_plan.names if _admission_ready_in_kubespray | bool else admission_ready_nodes) or omit }}"
        undrained: >-
          {{ admission_ready_undrained
             or _admission_ready_in_kubespray | bool and _admission_ready_plan.names | reject('in', _admission_ready_plan.drained) | list
             or omit }}
