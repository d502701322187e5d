---
_admission_ready_options:
  # generated: options
  - kubeconfig
  - context
  - api_servers
  - checks
  - probes
  - namespace
  - kubeadm_version
  - image
  - kubeadm_ignore_preflight_errors
  - nodes
  - drain_timeout
  - drain_grace_period
  - drain_pod_selector
  - timeout
  - retries
  - delay
  - successes
  - fail_fast
  - ignore
  - ask_eviction_webhooks
  - strict
  - target_version
  - kubeadm_force
  - host_root
  - cordoned_first
  # end
