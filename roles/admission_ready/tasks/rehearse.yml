---
- name: Admission ready | Ask kubeadm for its version
  ansible.builtin.command:
    argv: ["{{ admission_ready_rehearse_kubeadm }}", version, --output=short]
  register: _admission_ready_kubeadm
  changed_when: false
  # A kubeadm that cannot run is reported by the next task.
  failed_when: false

- name: Admission ready | Run the rehearsal
  vars:
    _admission_ready_only_create_job: >-
      {{ admission_ready_rehearsal.stderr | default('') | regex_findall('\[ERROR ([^]]+)\]') | unique == ['CreateJob'] }}
  block:
    - name: Admission ready | Run kubeadm's preflight, again while only CreateJob fails
      ansible.builtin.command:
        argv: "{{ [admission_ready_rehearse_kubeadm, 'upgrade'] + _admission_ready_argv | flatten | select | list }}"
      vars:
        _admission_ready_installed: "{{ _admission_ready_kubeadm.stdout | default('') }}"
        _admission_ready_argv:
          # `upgrade apply` has phases from 1.32. Before that, `upgrade plan` runs the same health check.
          - "{{ ['plan'] if _admission_ready_installed is match('v1[.](2.|30|31)[.]') else ['apply', 'phase', 'preflight', '--yes'] }}"
          - "{{ admission_ready_kubeadm_version | default(_admission_ready_installed, true) | regex_replace('^(?=[0-9])', 'v') }}"
          - >-
            {{ '--kubeconfig=' ~ admission_ready_kubeconfig
               if admission_ready_kubeconfig is string and admission_ready_kubeconfig is match('[^~:{\n][^:\n]*$') else '' }}
          - "{{ [admission_ready_kubeadm_ignore_preflight_errors] | flatten | select | map('regex_replace', '^', '--ignore-preflight-errors=') }}"
          - "{{ admission_ready_rehearse_args.split() if admission_ready_rehearse_args is string else admission_ready_rehearse_args }}"
      register: admission_ready_rehearsal
      until: not _admission_ready_only_create_job | bool
      retries: "{{ admission_ready_rehearse_retries }}"
      delay: "{{ admission_ready_rehearse_delay }}"
      changed_when: false

    - name: Admission ready | Rehearsal summary
      ansible.builtin.debug:
        msg: "kubeadm's preflight passed on attempt {{ admission_ready_rehearsal.attempts | default(1) }}."
      # The check_mode keyword skips commands without setting ansible_check_mode.
      when: admission_ready_rehearsal is not skipped

  rescue:
    - name: Admission ready | Look for the cause of the CreateJob failure
      ansible.builtin.include_tasks: gate.yml
      when: _admission_ready_only_create_job | bool
      vars:
        _admission_ready_explains: true

    - name: Admission ready | Stop the upgrade, or warn
      ansible.builtin.debug:
        msg: >-
          {{ 'WARNING: ' if admission_ready_on_failure == 'warn' else '' -}}
          {{ _admission_ready_cause if _admission_ready_only_create_job | bool else "kubeadm's preflight failed." }}
          {{ admission_ready_rehearse_kubeadm }}: {{ admission_ready_rehearsal.stderr | default('') or admission_ready_rehearsal.msg }}
      failed_when: admission_ready_on_failure == 'fail'
      vars:
        _admission_ready_cause: >-
          kubeadm's CreateJob check kept failing.
          {{ 'Its Job and Pod are admitted, so look at the pause image, the kubelets, the scheduler and the controller-manager.'
             if admission_ready_result.ready else admission_ready_result.msg }}
