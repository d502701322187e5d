---
- name: Admission ready | Guard the drain
  when:
    - _admission_ready_on | bool
    - _admission_ready_stage.checks | length > 0 or admission_ready_probes | default([], true) | length > 0
  vars:
    _admission_ready_entry: before_drain
    _admission_ready_stage:
      checks: "{{ _admission_ready_wanted | reject('in', [] if _admission_ready_drains | bool else ['drain', 'rollout']) }}"
      nodes: "{{ [kube_override_hostname | default(inventory_hostname, true)] }}"
      ignore: >-
        {{ _admission_ready_drain_tolerated + _admission_ready_guessed
           + ([] if inventory_hostname in _admission_ready_control_plane else ['mirror_pod_missing']) }}
      # `kubeadm upgrade node` runs neither of these checks.
      kubeadm_ignore_preflight_errors: >-
        {{ ['CreateJob', 'ControlPlaneNodesReady'] if inventory_hostname != _admission_ready_first
           else ['CreateJob'] if _admission_ready_cordons_only_node | bool else [] }}
      cordoned_first: >-
        {{ [kube_override_hostname | default(inventory_hostname, true)]
           if inventory_hostname == _admission_ready_first and needs_cordoning | default(false) | bool else [] }}

    _admission_ready_wanted: >-
      {{ ['kubeadm', 'hazards', 'drain']
         if admission_ready_checks in _admission_ready_unset else _admission_ready_given.checks }}

    # kubespray leaves a node alone that is not Ready or is cordoned already.
    _admission_ready_drains: "{{ drain_nodes | default(true) | bool and needs_cordoning | default(true) | bool }}"

    # kubeadm skips its Job when no node is schedulable, and the cordon comes next.
    _admission_ready_cordons_only_node: >-
      {{ needs_cordoning | default(false) | bool
         and groups['kube_control_plane'] | default([]) | union(groups['kube_node'] | default([])) | length == 1 }}

    # An inventory name is only a guess at the Node's name.
    _admission_ready_guessed: >-
      {{ [] if admission_ready_nodes or kube_override_hostname | default('') else ['node_missing'] }}
  block:
    - name: Admission ready | Gate from the first control-plane node
      ansible.builtin.include_tasks:
        file: gate.yml
        apply:
          delegate_to: "{{ _admission_ready_control_plane | first }}"
      when: inventory_hostname != _admission_ready_control_plane | first

    # Delegating to this host would override a `delegate_to` of the caller's.
    - name: Admission ready | Gate from here
      ansible.builtin.include_tasks: gate.yml
      when: inventory_hostname == _admission_ready_control_plane | first
