---
# Each option takes the variable of its name, unless that is undefined, null or empty.
# The lookups keep Ansible from templating the values again.
# Before 2.19 a template's result is read back from text, which a YAML date survives only as JSON.
_admission_ready_arguments: >-
  {%- set defined = query('ansible.builtin.varnames', '^admission_ready_') -%}
  {%- set arguments = {} -%}
  {%- for option in _admission_ready_options if 'admission_ready_' ~ option in defined -%}
  {%-   for value in query('ansible.builtin.vars', 'admission_ready_' ~ option) if value not in [none, '', [], {}] -%}
  {%-     set _ = arguments.update({option: value}) -%}
  {%-   endfor -%}
  {%- endfor -%}
  {%- set arguments = arguments | combine(_admission_ready_derived, _admission_ready_stage.overrides | default({})) -%}
  {{ arguments | to_json | from_json if ansible_version.full is version('2.19', '<') else arguments }}

# The options that the role works out itself.
# _admission_ready_stage holds the entry point's checks, what it adds to the user's lists, and its `overrides`.
_admission_ready_derived:
  # Only a run of all the checks can tell that a waiver matches nothing.
  _role: "{{ _admission_ready_stage.role | default({'rest': []} if 'all' in _admission_ready_stage.checks else 'part') }}"
  _upgrade:
    inventories: "{{ _admission_ready_inventories | default([]) if admission_ready_kubespray | bool else [] }}"
    is_gate: "{{ _admission_ready_entry != 'survey' }}"
    drain_retries: "{{ drain_retries | default(3) if admission_ready_kubespray | bool else 0 }}"
    drain_retry_delay: "{{ drain_retry_delay_seconds | default(10) }}"
  api_servers: "{{ _admission_ready_servers or 'kubeconfig' }}"
  checks: "{{ _admission_ready_stage.checks }}"
  cordoned_first: "{{ admission_ready_cordoned_first or _admission_ready_stage.cordoned_first | default([]) or omit }}"
  ignore: >-
    {{ (_admission_ready_stage.given_ignore | default(_admission_ready_given.ignore) + _admission_ready_stage.ignore | default([]))
       | unique }}
  kubeadm_ignore_preflight_errors: >-
    {{ _admission_ready_given.kubeadm_ignore_preflight_errors
       + _admission_ready_stage.kubeadm_ignore_preflight_errors | default([]) }}
  kubeadm_version: "{{ _admission_ready_version or omit }}"
  nodes: "{{ admission_ready_nodes or _admission_ready_stage.nodes | default(omit) }}"

# A list always implies the kubeconfig's own server.
_admission_ready_servers: >-
  {{ (_admission_ready_given.api_servers or ['all']) | reject('eq', 'kubeconfig') | list
     + _admission_ready_stage.api_servers | default([]) }}
