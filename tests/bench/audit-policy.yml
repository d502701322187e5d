---
# Only the counted user is logged, so filling and timed runs pay nothing for the log.
apiVersion: audit.k8s.io/v1
kind: Policy
# What is left is written before the answer, so the log is complete when a run ends.
omitStages: [ResponseStarted, ResponseComplete, Panic]
rules:
  - level: Metadata
    users: [counted]
