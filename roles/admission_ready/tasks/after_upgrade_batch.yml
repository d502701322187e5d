---
# In a play with `serial`, the later batches are yet to be upgraded. A host's place in the play does not
# tell its batch, because of `order`. These facts go to all of the batch, also to hosts that skip the role.
- name: Admission ready | Choose one host to check for all, once all have come so far # noqa: run-once[task]
  ansible.builtin.set_fact:
    _admission_ready_chosen: "{{ inventory_hostname }}"
    _admission_ready_reached: "{{ _admission_ready_play }}"
    _admission_ready_awaited: >-
      {{ ansible_play_hosts | reject('in', ansible_play_batch) | map('extract', hostvars)
         | map(attribute='_admission_ready_reached', default='') | reject('eq', _admission_ready_play) | list | length }}
  run_once: true

- name: Admission ready | Check, or say that the check is put off
  when: inventory_hostname == _admission_ready_leader
  any_errors_fatal: true
  block:
    - name: Admission ready | Say that the check is put off
      ansible.builtin.debug:
        msg: >-
          NOT CHECKED YET: the check runs once every batch has come here, and {{ _admission_ready_awaited }} of the play's
          hosts are still to come. If a condition keeps a whole batch away, give after_upgrade a play of its own.
      when: not _admission_ready_is_due | bool

    - name: Admission ready | Learn the names of the nodes within the limit
      ansible.builtin.import_tasks: other_nodes.yml
      vars:
        # Without --limit every Node counts, also one that the inventory has forgotten.
        _admission_ready_hosts: >-
          {{ ansible_play_hosts_all if ansible_limit is defined and _admission_ready_is_grouped | bool and not admission_ready_nodes else [] }}
      when: _admission_ready_is_due | bool

    - name: Admission ready | Wait for the target
      ansible.builtin.include_tasks: "{{ _admission_ready_check_there }}"
      vars:
        _admission_ready_run: "{{ _admission_ready_others.results | selectattr('node', 'defined') | map(attribute='node') | list }}"
      when: _admission_ready_is_due | bool

- name: Admission ready | Take the verdict, once for every host unless each has its own
  ansible.builtin.include_tasks:
    file: verdict.yml
    apply:
      run_once: "{{ not admission_ready_nodes }}"
  when: _admission_ready_is_due | bool
