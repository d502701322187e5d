---
# For `rule_files`. The scrape job may have any name. If one Prometheus scrapes several clusters,
# give each target a `cluster` label.
groups:
  - name: admission-ready
    rules:
      # A drain moves the exporter, which gives its series new labels. These stay the same.
      - record: cluster:admission_ready_upgrade_stalled:max
        expr: max by (cluster, namespace, job) (admission_ready_upgrade_state{state="stalled"})
      - record: cluster:admission_ready_ready:max
        expr: max by (cluster, namespace, job) (admission_ready_verdict{verdict="ready"})
      - record: cluster:admission_ready_last_success_timestamp_seconds:max
        expr: max by (cluster, namespace, job) (admission_ready_last_success_timestamp_seconds)
      - record: cluster:admission_ready_upgrading_timestamp_seconds:max
        expr: time() * max by (cluster, namespace, job) (admission_ready_upgrade_state{state=~"moving|stalled"} == 1)

      # The state is withheld while an API server restarts, so the last one counts for a while.
      - alert: AdmissionReadyUpgradeStalled
        expr: last_over_time(cluster:admission_ready_upgrade_stalled:max[15m]) == 1
        labels:
          severity: critical
        annotations:
          summary: The cluster's upgrade has stalled.
          description: >-
            {{ range printf "max by (code) (admission_ready_upgrade_stalls{cluster=%q, job=%q}) > 0" $labels.cluster $labels.job
            | query | sortByLabel "code" }}A cause is {{ .Labels.code }}. {{ end }}`admission_ready watch --once` names
            what holds it up, and the remedy.

      # A cluster in the middle of one upgrade is not ready for another. So only a survey counts
      # that ended five minutes or more after the last upgrade.
      - alert: AdmissionReadyClusterNotReady
        expr: |
          last_over_time(cluster:admission_ready_ready:max[15m]) == 0
          unless
            last_over_time(cluster:admission_ready_last_success_timestamp_seconds:max[15m])
            < last_over_time(cluster:admission_ready_upgrading_timestamp_seconds:max[1w]) + 300
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The cluster is not ready for its next upgrade.
          description: The latest survey found a blocker or a risk. The exporter serves its report at /.

      # The first half tells of one cluster among several, and the second of one that never spoke.
      - alert: AdmissionReadyExporterSilent
        expr: |
          last_over_time(cluster:admission_ready_last_success_timestamp_seconds:max[1d])
            unless cluster:admission_ready_last_success_timestamp_seconds:max
          or absent_over_time(cluster:admission_ready_last_success_timestamp_seconds:max[1d])
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Prometheus gets no metrics from admission_ready.
          description: A stalled upgrade would go unnoticed. See whether its Pod runs, and whether Prometheus scrapes it.

      - alert: AdmissionReadyNotWatching
        expr: max by (cluster, namespace, job) (admission_ready_upgrade_watching) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: admission_ready cannot follow the cluster.
          description: The API server may be down, or may refuse its ServiceAccount. Its log says why.

      - alert: AdmissionReadySurveyOverdue
        expr: |
          time() - cluster:admission_ready_last_success_timestamp_seconds:max
          > 2 * max by (cluster, namespace, job) (admission_ready_survey_interval_seconds)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The surveys of admission_ready do not reach the cluster.
          description: Nobody knows whether the cluster is ready for its next upgrade. The exporter's log says why.
