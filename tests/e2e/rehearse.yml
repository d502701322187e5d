---
- name: Gate and rehearse
  hosts: kube_control_plane
  gather_facts: false
  roles:
    - role: admission_ready
      admission_ready_enabled: true
      admission_ready_rehearse: true
