---
- name: Admission ready | Guard the whole upgrade
  when: _admission_ready_on | bool
  any_errors_fatal: true
  # A caller's run_once would give every node the first one's result.
  run_once: false
  vars:
    _admission_ready_writer: before_upgrade
    # Facts belong to hosts, so the play's first host remembers for all batches who has checked.
    _admission_ready_kept: "{{ hostvars[ansible_play_hosts_all | first]._admission_ready_surveyed | default({}) }}"
    _admission_ready_is_judged: "{{ _admission_ready_kept.play | default('') == _admission_ready_play }}"
    _admission_ready_leader: "{{ _admission_ready_kept.leader }}"
  block:
    - name: Admission ready | Check the cluster and the nodes, unless an earlier batch has
      ansible.builtin.include_tasks: before_upgrade_nodes.yml
      when:
        # A play on localhost or a bastion stands for the whole cluster.
        - inventory_hostname in _admission_ready_nodes
          or ansible_play_hosts_all | intersect(_admission_ready_nodes + groups.etcd | default([])) | length == 0
        - not _admission_ready_is_judged | bool or _admission_ready_kept.came | intersect(ansible_play_batch) | length > 0

    - name: Admission ready | Take the verdict once, for every host
      ansible.builtin.include_tasks:
        file: verdict.yml
        apply: {run_once: true}
      when: _admission_ready_is_judged | bool
      vars:
        _admission_ready_verdict: >-
          {{ hostvars[_admission_ready_leader]._admission_ready_concluded[_admission_ready_kept.at]
             | default({'result': {}, 'failure': 'The checks did not finish on ' ~ _admission_ready_leader ~ '.'}) }}
