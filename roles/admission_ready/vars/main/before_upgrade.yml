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

# kubespray writes the static Pods and the kubelet's files from these.
_admission_ready_written_from:
  - apiserver_extra_volumes
  - cert_management
  - kube_cert_dir
  - kube_feature_gates
  - kube_apiserver_feature_gates
  - kube_controller_feature_gates
  - kube_scheduler_feature_gates
  - kube_proxy_feature_gates
  - kubelet_feature_gates
  - kubeadm_feature_gates
  - kube_kubeadm_apiserver_extra_args
  - kube_kubeadm_controller_extra_args
  - kube_kubeadm_scheduler_extra_args
  - kube_apiserver_enable_admission_plugins
  - kube_apiserver_disable_admission_plugins
  - kube_api_runtime_config
  - kube_encrypt_secret_data
  - kube_proxy_remove
  - kubeadm_init_phases_skip
  - kubeadm_patches
  - kubeadm_upgrade_auto_cert_renewal
  - kubelet_custom_flags
  - kubelet_config_extra_args
  - kubelet_fail_cgroup_v1
