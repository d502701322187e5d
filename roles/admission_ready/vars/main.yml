---
# Not `default(omit, true)`, which would also drop `retries: 0` and `fail_fast: false`.
_admission_ready_unset: [null, ""]

# Outside kubespray's groups, and on the implicit localhost, a host stands for the whole control plane.
_admission_ready_control_plane: >-
  {{ groups['kube_control_plane']
     if group_names and groups['kube_control_plane'] | default([]) else [inventory_hostname] }}

# Only this node runs `kubeadm upgrade apply`, and with it the CreateJob check.
_admission_ready_first: "{{ first_kube_control_plane | default(_admission_ready_control_plane | first) }}"

# The lists that an entry point adds to. From `-e` they arrive as "a,b".
_admission_ready_given:
  checks: "{{ [admission_ready_checks] | flatten | join(',') | split(',') | map('trim') | select }}"
  ignore: "{{ [admission_ready_ignore] | flatten | join(',') | split(',') | map('trim') | select }}"
  api_servers: "{{ [admission_ready_api_servers] | flatten | join(',') | split(',') | map('trim') | select }}"
  kubeadm_ignore_preflight_errors: >-
    {{ [admission_ready_kubeadm_ignore_preflight_errors] | flatten | join(',') | split(',') | map('trim') | select }}

_admission_ready_version: "{{ admission_ready_kubeadm_version | default('', true) | regex_replace('^(?=[0-9])', 'v') }}"

_admission_ready_kubeconfig_is_inline: >-
  {{ admission_ready_kubeconfig is mapping or admission_ready_kubeconfig | string is search('[{\n]') }}

# What an eviction can meet, and a drain with --disable-eviction does not.
_admission_ready_eviction_codes:
  - pdb_unsatisfiable
  - pdb_exhausted
  - pdb_overlap
  - pdb_operator_held
  - eviction_denied
