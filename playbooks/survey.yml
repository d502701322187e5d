---
# Surveys many clusters side by side, from the controller. Each host of the inventory is a kubeconfig context.
#
#   ansible-playbook -i prod,staging, k8s_upgrade.preflight.survey -e admission_ready_target_version=1.35
#
# Any variable of the role can be set for one host or for all. The reports go into `report_dir`.
- name: Survey the clusters
  hosts: all
  connection: local
  gather_facts: false
  vars_files:
    - vars/role.yml
  vars:
    admission_ready_enabled: true
    own_defaults:
      admission_ready_context: "{{ inventory_hostname }}"
      # As kubectl finds it.
      admission_ready_kubeconfig: ""
      admission_ready_successes: 1
      admission_ready_report: "{{ report_dir | default('reports') }}/{{ inventory_hostname | regex_replace('[^A-Za-z0-9_.@-]', '_') }}.md"
  tasks:
    - name: Fill in what the inventory leaves open
      ansible.builtin.set_fact:
        "{{ item }}": "{{ own_defaults[item] }}"
      loop: "{{ own_defaults | reject('in', query('ansible.builtin.varnames', '^admission_ready_')) | list }}"
      no_log: true

    - name: Survey, and let no cluster stop the others
      ignore_unreachable: true
      block:
        - name: Survey one cluster
          ansible.builtin.include_role:
            name: "{{ _admission_ready_role }}"
            tasks_from: survey
      rescue:
        - name: Leave it to the table
          ansible.builtin.meta: noop

    - name: Show all the clusters # noqa: run-once[task]
      ansible.builtin.debug:
        msg: "{{ lookup('ansible.builtin.template', 'templates/survey.j2').splitlines() }}"
      run_once: true

    - name: Fail each cluster that is not ready, or has no report
      ansible.builtin.fail:
        msg: >-
          {{ ('Unsure' if admission_ready_result.verdict | default('') == 'unsure' else 'Not ready') ~ ': see ' ~ admission_ready_report_path
             if admission_ready_report_path is defined else 'No report was written.' }}
      when:
        - admission_ready_on_failure | default('fail') == 'fail'
        - not admission_ready_result.ready | default(false) or admission_ready_report and admission_ready_report_path is not defined
