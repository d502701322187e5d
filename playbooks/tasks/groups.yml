---
# kubespray makes these groups when it starts. Until then, no host has the variables in group_vars/k8s_cluster.
- name: Make the groups that kubespray makes
  ansible.builtin.group_by:
    key: "{{ item.group }}"
  loop:
    - {group: kube_control_plane, of: [kube-master]}
    - {group: kube_node, of: [kube-node]}
    - {group: calico_rr, of: [calico-rr]}
    - {group: k8s_cluster, of: [kube_control_plane, kube_node, calico_rr, kube-master, kube-node, calico-rr]}
  when: group_names | intersect(item.of) | length > 0
  changed_when: false
  # A line for each host and group would bury the summary.
  no_log: true
