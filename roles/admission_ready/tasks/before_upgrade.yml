---
- name: Admission ready | Guard the whole upgrade
  when: _admission_ready_on | bool
  # A caller's run_once would give every node the first one's result.
  run_once: false
  vars:
    _admission_ready_entry: before_upgrade
    # Facts belong to hosts, so the play's first host keeps the verdict for all its batches.
    _admission_ready_keeper: "{{ ansible_play_hosts_all | first }}"
    _admission_ready_play: "{{ [ansible_play_name] + ansible_play_hosts_all }}"
    _admission_ready_kept: "{{ hostvars[_admission_ready_keeper]._admission_ready_verdict | default({}) }}"
    _admission_ready_is_judged: "{{ _admission_ready_kept.play | default([]) == _admission_ready_play }}"

    _admission_ready_node_groups: [kube_control_plane, kube_node, calico_rr]
    _admission_ready_cluster_nodes: >-
      {{ _admission_ready_node_groups | select('in', groups) | map('extract', groups) | flatten
         if groups['kube_control_plane'] | default([]) else ansible_play_hosts_all }}
    # A play on localhost or a bastion stands for the whole cluster.
    _admission_ready_stands_in: >-
      {{ ansible_play_hosts_all | intersect([_admission_ready_cluster_nodes, groups['etcd'] | default([])] | flatten) | length == 0 }}
  block:
    - name: Admission ready | Check the cluster and the nodes, unless an earlier batch has
      ansible.builtin.include_tasks: before_upgrade_survey.yml
      when:
        - inventory_hostname in _admission_ready_cluster_nodes or _admission_ready_stands_in | bool
        - not _admission_ready_is_judged | bool or _admission_ready_kept.batch | intersect(ansible_play_batch) | length > 0

    - name: Admission ready | Keep the cluster's result
      ansible.builtin.set_fact:
        admission_ready_result: "{{ _admission_ready_kept.result }}"
      when: _admission_ready_is_judged | bool
      # The summary has said it, and -v would print it again for each host.
      no_log: true

    - name: Admission ready | Stop every host, or warn once
      ansible.builtin.include_tasks:
        file: not_ready.yml
        apply:
          any_errors_fatal: true
      when:
        - _admission_ready_is_judged | bool
        - _admission_ready_kept.reason | length > 0
        - admission_ready_on_failure == 'fail' or inventory_hostname == _admission_ready_kept.leader
      vars:
        _admission_ready_reason: "{{ _admission_ready_kept.reason }}"
