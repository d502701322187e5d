---
- name: Admission ready | Report on the cluster and the nodes
  vars:
    _admission_ready_cluster_result: "{{ _admission_ready_whole_result if _admission_ready_checks_cluster | bool else {} }}"
    _admission_ready_checked: "{{ _admission_ready_run | selectattr('result') | list }}"

    # Only codes, since the summary has the rest. kubespray goes on without an unreachable node only if it is told to.
    _admission_ready_reasons: >-
      {%- macro why(result) -%}
      {{- result.findings | selectattr('severity', 'eq', 'blocker') | map(attribute='code') | unique | join(', ')
          or (result.msg | trim('.') if result.module_version | default('') else 'not checked') -}}
      {%- endmacro -%}
      {%- set cluster = _admission_ready_cluster_result -%}
      {%- set reasons = [] if cluster.ready | default(true) else ['Cluster: ' ~ why(cluster) ~ '.'] -%}
      {%- for node in _admission_ready_checked if not node.result.ready -%}
      {%-   if node.result.checks or (
              (any_errors_fatal | default(true) | bool or not admission_ready_kubespray | bool)
              if node.result.unreachable | default(false) else admission_ready_require_host_check | bool) -%}
      {%-     set _ = reasons.append('Node ' ~ node.host ~ ': ' ~ why(node.result) ~ '.') -%}
      {%-   endif -%}
      {%- endfor -%}
      {{ ['Not ready.'] + reasons[:3] + ['The summary above has it all.'] if reasons else [] }}

    _admission_ready_results:
      ready: "{{ _admission_ready_reasons | length == 0 }}"
      cluster: "{{ _admission_ready_cluster_result }}"
      nodes: "{{ _admission_ready_checked | items2dict(key_name='host', value_name='result') }}"
    _admission_ready_renderer: >-
      {{ _admission_ready_control_plane | first if _admission_ready_cluster_result.module_version | default('')
         else _admission_ready_checked | selectattr('result.checks') | map(attribute='host') | first | default(inventory_hostname) }}
  block:
    - name: Admission ready | Summary
      ansible.builtin.debug:
        msg: "{{ lookup('ansible.builtin.template', 'before_upgrade.j2').splitlines() }}"

    - name: Admission ready | Write the report, from a host that can run the module
      ansible.builtin.include_tasks:
        file: report.yml
        apply:
          delegate_to: "{{ _admission_ready_renderer }}"
      when:
        - admission_ready_report | default('', true) | length > 0
        - _admission_ready_renderer != inventory_hostname

    - name: Admission ready | Write the report from here
      ansible.builtin.include_tasks: report.yml
      when:
        - admission_ready_report | default('', true) | length > 0
        - _admission_ready_renderer == inventory_hostname

    - name: Admission ready | Keep the verdict
      ansible.builtin.set_fact:
        _admission_ready_verdict:
          play: "{{ _admission_ready_play }}"
          survey: "{{ _admission_ready_survey }}"
          batch: "{{ ansible_play_batch }}"
          leader: "{{ inventory_hostname }}"
          result: "{{ _admission_ready_cluster_result }}"
          reason: "{{ _admission_ready_reasons | join(' ') }}"
      delegate_to: "{{ _admission_ready_keeper }}"
      delegate_facts: true
      no_log: true
