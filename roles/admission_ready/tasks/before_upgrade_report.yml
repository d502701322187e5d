---
- name: Admission ready | Report on the cluster and the nodes
  vars:
    _admission_ready_cluster_result: "{{ _admission_ready_whole_result if _admission_ready_checks_cluster | bool else {} }}"
    _admission_ready_checked: "{{ _admission_ready_run | selectattr('result') | list }}"

    # kubespray goes on without an unreachable node only if it is told to.
    _admission_ready_reasons: >-
      {%- set reasons = [] if _admission_ready_cluster_result.ready | default(true) else [_admission_ready_cluster_result.msg] -%}
      {%- for node in _admission_ready_checked if not node.result.ready -%}
      {%-   if node.result.checks or (
              (any_errors_fatal | default(true) | bool or not admission_ready_kubespray | bool)
              if node.result.unreachable | default(false) else admission_ready_require_host_check | bool) -%}
      {%-     set _ = reasons.append('Node ' ~ node.host ~ ': ' ~ node.result.msg) -%}
      {%-   endif -%}
      {%- endfor -%}
      {{ reasons[:3] + (['The summary has ' ~ (reasons | length - 3) ~ ' more.'] if reasons | length > 3 else []) }}
  block:
    - name: Admission ready | Summary
      ansible.builtin.debug:
        msg: "{{ lookup('ansible.builtin.template', 'before_upgrade.j2').splitlines() }}"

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
