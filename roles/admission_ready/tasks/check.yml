---
# _admission_ready_stage holds the entry point's checks, and what it adds to the user's lists.
# The module's short name resolves both in library/ and in the collection.
- name: Admission ready | Wait for the checks to pass
  admission_ready:
    kubeconfig: "{{ admission_ready_kubeconfig or omit }}"
    context: "{{ admission_ready_context or omit }}"
    api_servers: "{{ _admission_ready_servers if _admission_ready_servers else 'kubeconfig' }}"
    checks: "{{ _admission_ready_stage.checks }}"
    probes: "{{ admission_ready_probes or omit }}"
    namespace: "{{ admission_ready_namespace or omit }}"
    image: "{{ admission_ready_image or omit }}"
    kubeadm_version: "{{ _admission_ready_version or omit }}"
    kubeadm_ignore_preflight_errors: >-
      {{ _admission_ready_given.kubeadm_ignore_preflight_errors
         + _admission_ready_stage.kubeadm_ignore_preflight_errors | default([]) }}
    ignore: "{{ (_admission_ready_given.ignore + _admission_ready_stage.ignore | default([])) | unique }}"
    nodes: "{{ admission_ready_nodes or _admission_ready_stage.nodes | default(omit) }}"
    drain_timeout: "{{ omit if admission_ready_drain_timeout in _admission_ready_unset else admission_ready_drain_timeout }}"
    drain_grace_period: >-
      {{ omit if admission_ready_drain_grace_period in _admission_ready_unset else admission_ready_drain_grace_period }}
    drain_pod_selector: "{{ admission_ready_drain_pod_selector or omit }}"
    ask_eviction_webhooks: "{{ admission_ready_ask_eviction_webhooks or omit }}"
    timeout: "{{ omit if admission_ready_timeout in _admission_ready_unset else admission_ready_timeout }}"
    retries: "{{ omit if admission_ready_retries in _admission_ready_unset else admission_ready_retries }}"
    delay: "{{ omit if admission_ready_delay in _admission_ready_unset else admission_ready_delay }}"
    successes: "{{ omit if admission_ready_successes in _admission_ready_unset else admission_ready_successes }}"
    fail_fast: "{{ omit if admission_ready_fail_fast in _admission_ready_unset else admission_ready_fail_fast }}"
  vars:
    # A list always implies the kubeconfig's own server.
    _admission_ready_servers: >-
      {{ (_admission_ready_given.api_servers or ['all']) | reject('eq', 'kubeconfig') | list
         + _admission_ready_stage.api_servers | default([]) }}
  register: admission_ready_result
  # The verdict follows the summary.
  failed_when: false
  # False would overrule the caller's own no_log.
  no_log: "{{ true if _admission_ready_holds_secrets | bool else omit }}"

- name: Admission ready | Summary
  ansible.builtin.debug:
    msg: "{{ admission_ready_result.summary | default([admission_ready_result.msg]) }}"
