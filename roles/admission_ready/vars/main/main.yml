---
# What is neither on nor off goes on as far as its refusal.
_admission_ready_on: "{{ admission_ready_enabled | string | lower not in ['false', 'no', 'off', '0', 'n', 'f', 'none', ''] }}"

# An empty list of checks is set: it leaves only the probes.
_admission_ready_unset: [null, ""]

_admission_ready_install: "{{ 'collection' if ansible_collection_name == 'k8s_upgrade.preflight' else 'library' }}"

# A host outside kubespray's groups, such as localhost or a bastion, stands for the whole control plane.
_admission_ready_in_kubespray: >-
  {{ groups['kube_control_plane'] | default([]) | length > 0
     and group_names | intersect(['kube_control_plane', 'kube_node', 'etcd', 'calico_rr']) | length > 0 }}
_admission_ready_control_plane: >-
  {{ groups['kube_control_plane'] if _admission_ready_in_kubespray | bool else [inventory_hostname] }}

# Only this node runs `kubeadm upgrade apply`, and with it the CreateJob check.
_admission_ready_first: >-
  {{ first_kube_control_plane | default(_admission_ready_control_plane | first)
     if _admission_ready_in_kubespray | bool or first_kube_control_plane | default('') and 'kube_control_plane' not in groups
     else inventory_hostname }}

# The lists that an entry point adds to. From `-e` they arrive as "a,b".
_admission_ready_given:
  checks: "{{ [admission_ready_checks] | flatten | join(',') | split(',') | map('trim') | select }}"
  ignore: "{{ [admission_ready_ignore] | flatten | join(',') | split(',') | map('trim') | select }}"
  api_servers: "{{ [admission_ready_api_servers] | flatten | join(',') | split(',') | map('trim') | select }}"
  kubeadm_ignore_preflight_errors: >-
    {{ [admission_ready_kubeadm_ignore_preflight_errors] | flatten | join(',') | split(',') | map('trim') | select }}

# kubeadm also takes a label, such as `stable`, which names no version.
_admission_ready_kube_version: "{{ kube_version | default('') | string | regex_search('[0-9]+[.][0-9]+([.][0-9]+([-+].+)?)?') or '' }}"
_admission_ready_version: "{{ admission_ready_kubeadm_version | default('', true) | regex_replace('^(?=[0-9])', 'v') }}"

_admission_ready_holds_secrets: >-
  {{ admission_ready_kubeconfig | string is search('[{\n]') or admission_ready_probes | string is search('Secret') }}

# Where the module did not run, Ansible's result has only a message.
_admission_ready_whole_result: >-
  {%- set said = [admission_ready_result.msg | default(''), admission_ready_result.module_stderr | default('')] -%}
  {{ {'ready': false, 'checks': [], 'findings': [], 'msg': '', 'summary': [(said | join(' ')).split() | join(' ')]}
     | combine(admission_ready_result) }}

# What would not stop kubespray's drain only warns.
_admission_ready_drain_tolerated: >-
  {{ _admission_ready_eviction_codes + ['pod_stuck_terminating'] if not upgrade_node_fail_if_drain_fails | default(true) | bool
     else _admission_ready_eviction_codes if drain_fallback_enabled | default(false) | bool else [] }}

# What an eviction can meet, and a drain with --disable-eviction does not.
_admission_ready_eviction_codes:
  - pdb_unsatisfiable
  - pdb_exhausted
  - pdb_overlap
  - pdb_operator_held
  - eviction_denied
  - rollout_deadlock
  - replacement_refused
