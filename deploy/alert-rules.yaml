# Prometheus rules for the hub's /metrics. `max by (node)` makes one alert of what several hubs report.
groups:
  - name: dinwatch
    rules:
      - alert: DinwatchNodeSilent
        expr: >
          time() - max by (node) (dinwatch_node_last_reading_timestamp_seconds) > 900
          or (max by (node) (dinwatch_node_online) * 0 unless on (node) dinwatch_node_last_reading_timestamp_seconds)
        for: 5m
        annotations:
          summary: "{{ $labels.node }} sends no readings"
      - alert: DinwatchMicrophoneDead
        expr: max by (node) (dinwatch_node_fault{fault=~"microphone_.*|dead_channel|silence|channel_drift"}) > 0
        for: 10m
        annotations:
          summary: "{{ $labels.node }} has a dead or failing microphone"
      - alert: DinwatchBacklog
        expr: max by (node) (dinwatch_node_backlog_messages) > 450
        for: 30m
        annotations:
          summary: "{{ $labels.node }} holds over an hour of unsent readings"
      - alert: DinwatchCalibrationOverdue
        expr: max by (node) (dinwatch_node_calibration_age_seconds) > 365 * 86400
        annotations:
          summary: "{{ $labels.node }} was last calibrated over a year ago"
      - alert: DinwatchCertificateExpiring
        expr: max by (node) (dinwatch_node_certificate_expiry_timestamp_seconds) - time() < 90 * 86400
        annotations:
          summary: "The certificate of {{ $labels.node }} expires within 90 days"
      - alert: DinwatchHubNotStoring
        expr: dinwatch_hub_storing == 0
        for: 5m
        annotations:
          summary: The hub cannot reach its broker or its database
