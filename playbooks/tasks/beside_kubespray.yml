---
# kubespray's defaults hold kube_version, and the way through a bastion.
- name: Find the kubespray that will run
  admission_ready_kubespray:
    hook: "{{ _admission_ready_hook | default('') }}"
    unless_set: "{{ _admission_ready_unless_set | default({}) }}"
  register: _admission_ready_kubespray

# Unlike a fact, such a variable is worked out only when it is used. Both outlive this playbook.
- name: Keep what follows from it
  ansible.builtin.include_vars: "{{ _admission_ready_kubespray.variables }}"

- name: Take its defaults for the rest of the play
  ansible.builtin.include_role:
    name: "{{ _admission_ready_kubespray.defaults }}"
    public: true
    # Before kubespray 2.28, that role also has tasks.
    apply:
      when: false
  when: _admission_ready_kubespray.defaults | length > 0
