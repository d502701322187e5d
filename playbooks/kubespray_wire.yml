---
# Adds the role's four gates to a kubespray checkout, or takes them out again.
#
#   ansible-playbook k8s_upgrade.preflight.kubespray_wire -e kubespray_dir=PATH [-e wiring=absent] [--check --diff]
- name: Wire admission_ready into kubespray
  hosts: localhost
  connection: local
  gather_facts: false
  vars_files:
    - vars/role.yml
  vars:
    wiring: present
    admission_ready_role: "{{ _admission_ready_role }}"

    # Ansible runs local modules in the playbook's folder, not in the user's.
    checkout: "{{ kubespray_dir | expanduser | realpath }}"
    pre_upgrade: "{{ checkout }}/roles/upgrade/pre-upgrade/tasks/main.yml"
    kubeadm_upgrade: "{{ checkout }}/roles/kubernetes/control-plane/tasks/kubeadm-upgrade.yml"
    upgrade_cluster: "{{ checkout }}/playbooks/upgrade_cluster.yml"

    # A place is found by what its task does, since task names change between releases.
    task_with: '(?m)^- (?:.*\n(?!- ))*?[^#\n]*'
    rest_of_task: '.*(?:\n[ \t]+\S.*)*(?=\n(?![ \t]+\S))'
    # Some keep only kubespray's roles, under playbooks of their own.
    places: "{{ ([in_playbook] if upgrade_cluster is file else []) + in_roles }}"
    in_playbook:
      entry_point: before_upgrade
      file: "{{ upgrade_cluster }}"
      what: the import of boilerplate.yml
      # That makes the groups, and the next play already changes the hosts.
      after: '(?m)^[^#\n]*import_playbook: +boilerplate\.yml{{ rest_of_task }}'
    in_roles:
      - entry_point: before_drain
        file: "{{ pre_upgrade }}"
        what: the task that cordons the node
        before: '{{ task_with }} cordon +\{'
      - entry_point: main
        file: "{{ kubeadm_upgrade }}"
        what: the task that runs kubeadm upgrade apply
        before: "{{ task_with }}/kubeadm upgrade apply "
      - entry_point: after_restart
        file: "{{ kubeadm_upgrade }}"
        what: the include of check-api.yml after the handlers are flushed
        after: '(?m)^[^#\n]*flush_handlers.*\n(?:.*\n)*?[^#\n]*check-api\.yml{{ rest_of_task }}'
  tasks:
    - name: Check the arguments
      ansible.builtin.assert:
        that:
          - kubespray_dir | default('', true) | length > 0
          - wiring in ['present', 'absent']
        fail_msg: Pass -e kubespray_dir=PATH, and -e wiring=absent to take the wiring out.
        quiet: true

    - name: Find kubespray's task files
      ansible.builtin.assert:
        that: item is file
        fail_msg: "Nothing was changed: {{ item }} does not exist. Is kubespray_dir the top of a kubespray checkout?"
        quiet: true
      loop:
        - "{{ pre_upgrade }}"
        - "{{ kubeadm_upgrade }}"

    - name: Find every place before changing any
      ansible.builtin.assert:
        that: matches | int == 1
        fail_msg: >-
          Nothing was changed: expected {{ item.what }} once in {{ item.file }}, and found it {{ matches }} times.
          Add the includes by hand, or use the kubespray_guard playbook, which needs no edit.
        quiet: true
      vars:
        matches: "{{ lookup('file', item.file, rstrip=false) | regex_findall(item.before | default(item.after)) | length }}"
      loop: "{{ places }}"
      loop_control:
        label: "{{ item.entry_point }}"
      when: wiring == 'present'

    - name: Make the includes {{ wiring }}
      ansible.builtin.blockinfile:
        path: "{{ item.file }}"
        state: "{{ wiring }}"
        marker: "# {mark} admission_ready {{ item.entry_point }}"
        insertbefore: "{{ item.before | default(omit) }}"
        insertafter: "{{ item.after | default(omit) }}"
        block: "{{ as_play if item.entry_point == 'before_upgrade' else as_task }}"
      vars:
        # Dynamic and guarded, so that kubespray still runs where this project is absent.
        as_task: |
          - name: Admission ready | {{ item.entry_point }}
            ansible.builtin.include_role:
              name: {{ admission_ready_role }}
              tasks_from: {{ item.entry_point }}
            when: admission_ready_enabled | default(kubeadm_upgrade_preflight_check_enabled | default(false)) | bool
        # The role with the defaults was renamed in kubespray 2.28.
        as_play: |
          - name: Admission ready | {{ item.entry_point }}
            hosts: kube_control_plane:kube_node:calico_rr
            gather_facts: false
            tags: [always, admission_ready]
            environment:
              HTTPS_PROXY: ""
              https_proxy: ""
            roles:
              - {{ lookup('file', upgrade_cluster, errors='ignore') | default('', true) | regex_search('kubespray[_-]defaults') }}
            tasks:
              {{ as_task | indent(4) }}
      loop: "{{ places }}"
      loop_control:
        label: "{{ item.entry_point }}"

    - name: Say what is left to do
      ansible.builtin.debug:
        msg: >-
          Set admission_ready_enabled: true in your inventory.
          {{ copy_files if admission_ready_role == 'admission_ready' else '' }}
          {{ '' if upgrade_cluster is file else add_by_hand }}
      vars:
        add_by_hand: "{{ upgrade_cluster }} does not exist, so add before_upgrade to your own playbook."
        copy_files: Copy roles/admission_ready and library/admission_ready into the same folders of {{ checkout }}.
      when: wiring == 'present'
