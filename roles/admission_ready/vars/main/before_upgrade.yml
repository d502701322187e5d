---
# What before_upgrade_node.yml has noted in this survey.
_admission_ready_surveyed: >-
  {{ ansible_play_hosts_all | map('extract', hostvars) | selectattr('_admission_ready_node', 'defined')
     | map(attribute='_admission_ready_node') | selectattr('survey', 'eq', _admission_ready_survey) | list }}

# Without groups, the play may be any part of the cluster, so all of the upgrade is judged.
_admission_ready_applies: "{{ _admission_ready_first in ansible_play_hosts_all or not _admission_ready_in_kubespray | bool }}"
_admission_ready_upgrades_control_plane: "{{ _admission_ready_control_plane | intersect(ansible_play_hosts_all) | length > 0 }}"
_admission_ready_will_drain: >-
  {{ _admission_ready_plan.drained | length > 0 if _admission_ready_in_kubespray | bool else drain_nodes | default(true) | bool }}

# `all`, spelt out for when a check must be left out of it.
_admission_ready_all: [kubeadm, writes, hazards, drain, plans, versions, config, health, rollout]
# kubespray runs no Plan, and on a worker no `kubeadm upgrade`.
_admission_ready_left_out: >-
  {{ ([] if _admission_ready_will_drain | bool else ['drain', 'rollout'])
     + ([] if _admission_ready_upgrades_control_plane | bool else ['writes'])
     + (['plans'] if admission_ready_kubespray | bool else [])
     + (['config'] if admission_ready_kubespray | bool and not _admission_ready_upgrades_control_plane | bool else []) }}
_admission_ready_cluster_checks: >-
  {%- set wanted = ['all'] if admission_ready_checks in _admission_ready_unset else _admission_ready_given.checks -%}
  {%- set of_all = _admission_ready_all | reject('in', _admission_ready_left_out) | list if _admission_ready_left_out else ['all'] -%}
  {{ (of_all if 'all' in wanted else [])
     + wanted | reject('in', ['all', 'host'] + ([] if _admission_ready_will_drain | bool else ['drain', 'rollout'])) | list }}
_admission_ready_checks_cluster: >-
  {{ _admission_ready_cluster_checks | length > 0 or admission_ready_probes | default([], true) | length > 0 }}

# What only `kubeadm upgrade apply` refuses, which a run without the first control-plane node leaves out.
_admission_ready_apply_codes:
  - upgrade_skips_minor
  - upgrade_goes_back
  - kubeadm_version_mismatch
  - kubelet_version_skew
  - coredns_refused

# kubespray writes these from the inventory before any new program depends on them.
_admission_ready_rewritten:
  - /etc/kubernetes/kubelet.env
  - /etc/kubernetes/kubelet-config.yaml
  - kubelet-config
  - kube-proxy

_admission_ready_refusals: >-
  {{ admission_ready_result.findings | default([]) | selectattr('severity', 'eq', 'blocker')
     | selectattr('code', 'in', ['feature_gate_refused', 'flag_removed']) | list }}

# The gates and flags that the inventory sets for the hosts in _admission_ready_judged, in lower case.
_admission_ready_settings: >-
  {%- set settings = [] -%}
  {%- for host in _admission_ready_judged -%}
  {%-   set own = {} if host == inventory_hostname else hostvars[host] -%}
  {%-   set _ = settings.extend([
          own.kube_feature_gates | default(kube_feature_gates) | default([]),
          own.kube_proxy_feature_gates | default(kube_proxy_feature_gates) | default([]),
          own.kubelet_feature_gates | default(kubelet_feature_gates) | default([]),
          own.kubelet_custom_flags | default(kubelet_custom_flags) | default([]),
          (own.kubelet_config_extra_args | default(kubelet_config_extra_args) | default({}, true)).featureGates
          | default({}, true) | dictsort | map('join', '=') | list] | flatten) -%}
  {%- endfor -%}
  {{ settings | join(' ') | lower | regex_findall(_admission_ready_setting) | unique | list }}
_admission_ready_setting: '\w+=(?:true|false)|--[\w-]+'

# The codes whose every blocker is a gate or flag in such a place that the inventory does not set.
# A locked gate is mended by its other value too, and one that needs another by turning that on.
_admission_ready_mended: >-
  {%- set inventory = _admission_ready_settings -%}
  {%- set mended, kept = [], [] -%}
  {%- for finding in _admission_ready_refusals -%}
  {%-   set said = finding.message | lower -%}
  {%-   set setting = said | regex_findall(_admission_ready_setting) | first | default('') -%}
  {%-   set name = setting.split('=')[0] -%}
  {%-   set pair = said | regex_findall('the gate ([a-z0-9]+) .* needs ([a-z0-9]+)') | first | default([]) -%}
  {%-   set causes = ([] if pair[1] ~ '=true' in inventory
                      else [pair[0] ~ '=true', pair[1] ~ '=false', 'allalpha=true', 'allbeta=true', 'allbeta=false']) if pair
          else [setting] if 'is locked' in said else [name, name ~ '=true', name ~ '=false'] -%}
  {%-   set is_mended = finding.object and finding.object.name in _admission_ready_rewritten
                        and (pair or setting) and not causes | intersect(inventory) -%}
  {%-   set _ = (mended if is_mended else kept).append(finding.code) -%}
  {%- endfor -%}
  {{ mended | reject('in', kept) | unique | list }}
