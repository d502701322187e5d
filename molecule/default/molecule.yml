---
# A real etcd and kube-apiserver on loopback, from tests/testbed. `make test-molecule` runs this.
prerun: false
ansible:
  cfg:
    defaults:
      # By default Ansible asks after a running task a thousand times a second.
      internal_poll_interval: 0.01
  executor:
    backend: ansible-playbook
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory
  env:
    ANSIBLE_LIBRARY: ${ADMISSION_READY_LIBRARY:-$MOLECULE_PROJECT_DIRECTORY/library}
    ANSIBLE_REMOTE_TMP: ${MOLECULE_EPHEMERAL_DIRECTORY}/tmp
    ANSIBLE_ROLES_PATH: ${MOLECULE_PROJECT_DIRECTORY}/roles
    PYTHONPATH: ${MOLECULE_PROJECT_DIRECTORY}/tests
scenario:
  test_sequence: [create, converge, idempotence, verify, destroy]
