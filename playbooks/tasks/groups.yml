---
# kubespray makes these groups when it starts. Until then, no host has the variables in group_vars/k8s_cluster.
- name: Make the groups that kubespray makes
  ansible.builtin.group_by:
    key: "{{ item }}"
  loop: "{{ renamed | list + (['k8s_cluster'] if renamed or group_names | intersect(old_names.values() | list) else []) }}"
  vars:
    old_names: {kube-master: kube_control_plane, kube-node: kube_node, calico-rr: calico_rr}
    renamed: "{{ group_names | select('in', old_names) | map('extract', old_names) | list }}"
  changed_when: false
