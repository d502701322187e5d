---
_admission_ready_format: "{{ {'.md': 'markdown', '.xml': 'junit', '.json': 'json'}.get(admission_ready_report | splitext | last | lower, '') }}"

# The first to write in a run has the path. No later one overwrites that, but adds its own name.
_admission_ready_asked: "{{ admission_ready_report | expanduser | realpath }}"
_admission_ready_claim: _admission_ready_report_{{ _admission_ready_asked | hash('sha1') }}
_admission_ready_has_claim: "{{ hostvars.localhost[_admission_ready_claim] == _admission_ready_writer }}"
_admission_ready_is_gate: "{{ _admission_ready_entry in ['before_drain', 'main', 'after_restart'] }}"
_admission_ready_writer: >-
  {{ _admission_ready_entry
     if _admission_ready_entry == 'before_upgrade' or _admission_ready_entry == 'after_upgrade' and not admission_ready_nodes
     else _admission_ready_entry ~ '.' ~ inventory_hostname | replace('/', '_') }}
_admission_ready_report: >-
  {{ _admission_ready_asked if _admission_ready_has_claim | bool
     else _admission_ready_asked | splitext | join('.' ~ _admission_ready_writer) }}

_admission_ready_document: >-
  {%- set results = _admission_ready_results -%}
  {{ results | combine({'format': _admission_ready_format, 'ready': results.ready | bool, 'cluster': results.cluster or none}) }}

# JSON, and what can be said in the other formats where the module could not run.
_admission_ready_plain_report: |
  {% set results, is_ready = _admission_ready_results, _admission_ready_results.ready | bool %}
  {% set why = results.cluster.summary | default([]) + results.nodes.values() | map(attribute='summary') | flatten %}
  {% set why = (['admission_ready could not make its report.'] + why) | map('regex_replace', '[^ -~]', '?') | list %}
  {% if _admission_ready_format == 'json' %}
  {{ results.cluster | combine({'ready': is_ready, 'failed': not is_ready, 'nodes': results.nodes}) | to_nice_json }}
  {% elif _admission_ready_format == 'markdown' %}
  # No report

      {{ why | join(' ') }}
  {% else %}
  <testsuites><testsuite name="admission_ready" tests="1" errors="1"><testcase name="verdict">
  <error message="{{ why | first }}">{{ why | join(' ') | escape }}</error>
  </testcase></testsuite></testsuites>
  {% endif %}
