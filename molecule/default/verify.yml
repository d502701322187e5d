---
- name: Verify the other verdicts
  hosts: node1
  gather_facts: false
  tasks:
    - name: Wait out the window after a restart
      ansible.builtin.import_tasks: tasks/through_the_window.yml
      vars:
        entry_point: after_restart

    - name: See that no gate stored a Job or a Pod
      ansible.builtin.command: "{{ kubectl }} get jobs,pods --all-namespaces --output name"
      register: stored
      changed_when: false
      failed_when: stored.rc != 0 or stored.stdout != ''

    - name: Run a Pod that its budget never lets go
      ansible.builtin.command: "{{ kubectl }} {{ item }}"
      loop:
        - apply --filename files/stuck_drain.yml
        - patch pod db --subresource status --patch '{{ running | to_json }}'
        - wait poddisruptionbudget db --for jsonpath={.status.currentHealthy}=1 --timeout 2m
      vars:
        running:
          status:
            phase: Running
            conditions: [{ type: Ready, status: "True" }]
      changed_when: true

    - name: Meet the stuck drain
      ansible.builtin.import_tasks: tasks/blocked.yml
      vars:
        entry_point: before_drain
        code: pdb_unsatisfiable

    - name: Meet it before the upgrade too
      ansible.builtin.import_tasks: tasks/blocked.yml
      vars:
        entry_point: before_upgrade
        code: pdb_unsatisfiable
        # A bare API server has neither kubeadm's configuration nor a node's files.
        admission_ready_checks: [kubeadm, drain]
        admission_ready_report: "{{ state }}/report.md"

    - name: See the budget in its team's part of the report
      ansible.builtin.assert:
        that: "'pdb_unsatisfiable' in lookup('file', state ~ '/report.md').partition('### Namespace default')[2]"

    - name: Take the server's version for the target
      ansible.builtin.set_fact:
        landed: "{{ admission_ready_result.cluster.version }}"

    - name: Judge the upgrade
      vars:
        admission_ready_target_version: "{{ landed }}"
        admission_ready_retries: 0
      block:
        - name: Meet the old kubelet
          ansible.builtin.import_tasks: tasks/blocked.yml
          vars:
            entry_point: after_upgrade
            code: not_upgraded
            outlook: unknown

        - name: Upgrade the kubelet
          ansible.builtin.command: "{{ kubectl }} patch node node1 --subresource status --patch '{{ upgraded | to_json }}'"
          vars:
            upgraded:
              status:
                nodeInfo:
                  kubeletVersion: "{{ admission_ready_target_version }}"
          changed_when: true

        - name: Run after_upgrade
          ansible.builtin.include_role:
            name: admission_ready
            tasks_from: after_upgrade

        - name: See that it has landed
          ansible.builtin.assert:
            that: "admission_ready_result.checks | items2dict('name', 'status') == {'health': 'passed', 'upgraded': 'passed'}"

    - name: Deny every Job
      ansible.builtin.command: "{{ kubectl }} apply --filename files/no_jobs.yml"
      changed_when: true

    - name: Wait for that policy to apply
      ansible.builtin.command: "{{ testbed }} probe {{ at_state }}"
      register: denied
      until: "'no-jobs' in denied.stdout"
      retries: 60
      delay: 1
      changed_when: false

    - name: Meet the denial
      ansible.builtin.import_tasks: tasks/blocked.yml
      vars:
        entry_point: main
        code: policy_denied
