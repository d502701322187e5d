# Ansible needs this file to resolve the module's name and to find its documentation, in
# admission_ready.yml. The module itself is a binary, which the action plugin picks and runs.
