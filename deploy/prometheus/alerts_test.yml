# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  # All is well for an hour, and then everything goes wrong.
  - interval: 5m
    input_series:
      - {series: 'up{job="unstick"}', values: 1+0x12 0+0x12}
      - {series: 'unstick_findings{rule="etcd-unhealthy", severity="critical", state="open"}', values: 0+0x12 2+0x12}
      - {series: 'unstick_findings{rule="vm-deleted", severity="critical", state="silenced"}', values: 1+0x25}
      - {series: unstick_recording, values: 1+0x12 0+0x12}
      - {series: unstick_blind_clusters, values: 0+0x12 1+0x12}
      - {series: unstick_scan_overdue_seconds, values: 0+0x12 300+300x12}
      - {series: 'unstick_scans_total{outcome="failed"}', values: 4+0x12 5+1x12}
      - {series: 'unstick_remediations{state="failed"}', values: 3+0x12 4+0x12}
      - {series: 'unstick_delivery_wait_seconds{kind="slack"}', values: 0+0x12 300+300x12}
      - {series: 'unstick_deliveries{kind="slack", state="failed"}', values: 1+0x12 2+0x12}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 60m, exp_samples: []}
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 110m
        exp_samples: [{labels: "{}", value: 9}]
