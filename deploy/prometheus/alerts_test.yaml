---
# promtool test rules alerts_test.yaml
#
# A value stands for a minute. `stale` is a series that the exporter has withheld.
rule_files: [alerts.yaml]
tests:
  - name: a stall fires at once with its causes, rides out a restart and a move, and clears
    interval: 1m
    input_series:
      - series: admission_ready_upgrade_state{state="stalled", job="j", instance="old"}
        values: 0 1 1 stale _x5 1 stale
      - series: admission_ready_upgrade_state{state="stalled", job="j", instance="new"}
        values: _x12 1 0 stale
      - series: admission_ready_upgrade_stalls{code="pdb_unsatisfiable", job="j", instance="old"}
        values: _ 2 2 stale
      - series: admission_ready_upgrade_stalls{code="plan_stalled", job="j", instance="old"}
        values: 0 0 0 stale
      - series: admission_ready_upgrade_stalls{code="plan_stalled", job="j", cluster="other"}
        values: 1 1 1 stale
    alert_rule_test:
      - {alertname: AdmissionReadyUpgradeStalled, eval_time: 0m}
      - alertname: AdmissionReadyUpgradeStalled
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: j, severity: critical}
            exp_annotations:
              summary: The cluster's upgrade has stalled.
              description: A cause is pdb_unsatisfiable. `admission_ready watch --once` names what holds it up, and the remedy.
    promql_expr_test:
      - expr: &minutes_firing sum(count_over_time(ALERTS{alertname="AdmissionReadyUpgradeStalled", alertstate="firing"}[1h]))
        eval_time: 12m
        exp_samples: [{value: 12}]
      - {expr: *minutes_firing, eval_time: 30m, exp_samples: [{value: 12}]}

  - name: a stall that cannot be seen gives way to the alert that says so
    interval: 1m
    input_series:
      - series: admission_ready_upgrade_state{state="stalled", job="j"}
        values: 1 stale
      - series: admission_ready_upgrade_watching{job="j"}
        values: 1 0x30
      - &surveying
        series: admission_ready_last_success_timestamp_seconds{job="j"}
        values: 0+60x240
    promql_expr_test:
      - expr: &firing count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="AdmissionReadyUpgradeStalled"}', value: 1}]
      - expr: *firing
        eval_time: 16m
        exp_samples: [{labels: '{alertname="AdmissionReadyNotWatching"}', value: 1}]

  - name: a cluster that is no longer ready fires, through a gap, until it is ready
    interval: 1m
    input_series:
      - series: admission_ready_verdict{verdict="ready", job="j"}
        values: 1x9 0x9 stale _x3 0x15 1x20
      - series: admission_ready_upgrade_state{state="moving", job="j"}
        values: 0x60
      - *surveying
    promql_expr_test:
      - {expr: *firing, eval_time: 24m, exp_samples: []}
      - expr: *firing
        eval_time: 25m
        exp_samples: &not_ready [{labels: '{alertname="AdmissionReadyClusterNotReady"}', value: 1}]
      - {expr: *firing, eval_time: 41m, exp_samples: []}

  - name: a survey from the middle of an upgrade does not count, and the next one does
    interval: 1m
    input_series:
      - series: admission_ready_verdict{verdict="ready", job="j"}
        values: 0x120
      - series: admission_ready_upgrade_state{state="moving", job="j"}
        values: 1x29 0x90
      - series: admission_ready_last_success_timestamp_seconds{job="j"}
        values: 0x19 1200x59 4800x40
    promql_expr_test:
      - {expr: *firing, eval_time: 29m, exp_samples: []}
      - {expr: *firing, eval_time: 79m, exp_samples: []}
      - {expr: *firing, eval_time: 95m, exp_samples: *not_ready}

  - name: an exporter that never spoke is silent
    interval: 1m
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 10m
        exp_samples: [{labels: '{alertname="AdmissionReadyExporterSilent"}', value: 1}]

  - name: one that stops is silent beside another that only moves
    interval: 1m
    input_series:
      - series: admission_ready_last_success_timestamp_seconds{cluster="stops"}
        values: 0x4 stale
      - series: admission_ready_last_success_timestamp_seconds{cluster="moves", instance="old"}
        values: 0x4 stale
      - series: admission_ready_last_success_timestamp_seconds{cluster="moves", instance="new"}
        values: _x8 0x30
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples: [{labels: '{alertname="AdmissionReadyExporterSilent", cluster="stops"}', value: 1}]

  - name: one failed survey is not overdue, and two are
    interval: 1m
    input_series:
      - series: admission_ready_last_success_timestamp_seconds{job="j"}
        values: 0x120 7260x180
      - series: admission_ready_survey_interval_seconds{job="j"}
        values: 3600x300
    promql_expr_test:
      - {expr: *firing, eval_time: 120m, exp_samples: []}
      - {expr: *firing, eval_time: 136m, exp_samples: []}
      - expr: *firing
        eval_time: 260m
        exp_samples: [{labels: '{alertname="AdmissionReadySurveyOverdue"}', value: 1}]
