---
- name: Admission ready | Begin
  ansible.builtin.import_tasks: begin.yml

# In a play with `serial`, the later batches are yet to be upgraded. A host's place in the play does not
# tell its batch, because of `order`. These facts go to all of the batch, also to hosts that skip the role.
- name: Admission ready | Choose one host to check for all, once all have come so far # noqa: run-once[task]
  ansible.builtin.set_fact:
    _admission_ready_leader: "{{ inventory_hostname }}"
    _admission_ready_reached: "{{ _admission_ready_play }}"
    _admission_ready_awaited: >-
      {{ ansible_play_hosts | reject('in', ansible_play_batch) | map('extract', hostvars)
         | map(attribute='_admission_ready_reached', default='') | reject('eq', _admission_ready_play) | list | length }}
  run_once: true

- name: Admission ready | Check the cluster
  ansible.builtin.include_tasks: after_upgrade_check.yml
  when: _admission_ready_awaited | int == 0 or admission_ready_nodes | default([], true) | length > 0

- name: Admission ready | Say that the check is put off
  ansible.builtin.debug:
    msg: >-
      NOT CHECKED YET: the check runs once every batch has come here, and {{ _admission_ready_awaited }} of the play's
      hosts are still to come. If a condition keeps a whole batch away, give after_upgrade a play of its own.
  when:
    - inventory_hostname == _admission_ready_leader
    - _admission_ready_awaited | int > 0 and not admission_ready_nodes
