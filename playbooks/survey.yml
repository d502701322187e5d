---
# Surveys many clusters side by side, from the controller. Each host of the inventory is a kubeconfig context.
#
#   ansible-playbook -i prod,staging, k8s_upgrade.preflight.survey -e admission_ready_target_version=1.35
#
# Any variable of the role can be set for one host or for all. The reports go into `report_dir`,
# and with them `all-clusters.html`, one page that has them all.
- name: Survey the clusters
  hosts: all
  connection: local
  gather_facts: false
  vars_files:
    - vars/role.yml
  vars:
    admission_ready_enabled: true
    page_path: "{{ report_dir | default('reports') | expanduser | realpath }}/all-clusters.html"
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

    - name: Put them on one page, beside their reports # noqa: run-once[task] ignore-errors
      when: page_path | dirname is directory
      run_once: true
      check_mode: false
      ignore_errors: "{{ admission_ready_on_failure | default('fail') == 'warn' }}"
      block:
        - name: Have the module draw the page
          action: "{{ _admission_ready_role }}" # noqa: fqcn[action]
          args:
            _survey: >-
              {{ dict(ansible_play_hosts_all | zip(ansible_play_hosts_all | map('extract', hostvars)
                      | map(attribute='admission_ready_result', default={'msg': 'It was not surveyed. The log says why.'}))) }}
          register: drawn
          failed_when: false

        - name: Write the page, in place of any earlier one
          ansible.builtin.copy:
            content: "{{ drawn.page | default('<!doctype html><title>No report</title><h1>No report</h1><p>' ~ drawn.msg | default('') | escape) }}"
            dest: "{{ page_path }}"
            mode: "0644"
          changed_when: false
          vars:
            ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Fail each cluster that is not ready, or has no report
      ansible.builtin.fail:
        msg: >-
          {{ ('Unsure' if admission_ready_result.verdict | default('') == 'unsure' else 'Not ready') ~ ': see ' ~ admission_ready_report_path
             if admission_ready_report_path is defined else 'No report was written.' }}
      when:
        - admission_ready_on_failure | default('fail') == 'fail'
        - not admission_ready_result.ready | default(false) or admission_ready_report and admission_ready_report_path is not defined
