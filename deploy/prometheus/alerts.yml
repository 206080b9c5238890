# Example rules. They expect Unstick to be scraped as the job "unstick".
groups:
  - name: unstick
    rules:
      - alert: UnstickDown
        expr: absent(up{job="unstick"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Unstick does not answer, so nothing watches the fleet.

      - alert: UnstickNotRecording
        expr: unstick_recording == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Unstick cannot write to its disk, so it records no scan and misses new faults.

      - alert: UnstickCriticalFindings
        expr: sum by (rule) (unstick_findings{severity="critical", state="open"}) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Open critical findings of {{ $labels.rule }}: {{ $value }}."

      - alert: UnstickBlindClusters
        expr: unstick_blind_clusters > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Clusters that Unstick cannot fully see: {{ $value }}."

      - alert: UnstickScansBehind
        expr: unstick_scan_overdue_seconds > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Scheduled scans are more than 15 minutes behind.

      - alert: UnstickScansFailing
        expr: increase(unstick_scans_total{outcome="failed"}[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Scans fail inside Unstick. Its log has the cause.

      - alert: UnstickFixFailed
        expr: delta(unstick_remediations{state="failed"}[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: A fix has failed in the last hour.

      - alert: UnstickDeliveriesStuck
        expr: unstick_delivery_wait_seconds > 1800
        labels: {severity: warning}
        annotations:
          summary: "A message for {{ $labels.kind }} has waited for more than 30 minutes."

      - alert: UnstickDeliveriesFailed
        expr: unstick_deliveries{state="failed"} > unstick_deliveries{state="failed"} offset 1h
        labels: {severity: warning}
        annotations:
          summary: "A message for {{ $labels.kind }} was given up in the last hour."
