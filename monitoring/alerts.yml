# Prometheus alert rules for tpud. Name this file under rule_files, and scrape the exporter as the job "tpud".
groups:
  - name: tpud
    rules:
      - alert: TpudExporterDown
        expr: up{job="tpud"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The exporter at {{ $labels.instance }} cannot be scraped; see 'systemctl status tpud-exporter'."

      - alert: TpudDown
        expr: tpud_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "tpud does not answer at {{ $labels.instance }}; see 'systemctl status tpud'."

      # A device that was shut down on purpose is not adopted.
      - alert: TpudDeviceNotReady
        expr: tpud_device_adopted == 1 unless ignoring (state) tpud_device_state{state="ready"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} should be ready and is not; run 'tpuctl health'."

      - alert: TpudDeviceHot
        expr: tpud_device_concern{reason=~"hot|too_hot"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} is slowed or parked by heat; give it more air, or lower its clock."

      - alert: TpudDeviceResetting
        expr: sum without (reason) (increase(tpud_device_resets_total{reason!="requested"}[15m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} keeps resetting; run 'tpuctl events', and suspect the cable and the power supply."

      - alert: TpudDeviceSaturated
        expr: rate(tpud_device_busy_seconds_total[5m]) > 0.95
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} has no time to spare; 'tpuctl ps' shows who is using it."

      - alert: TpudRunsWaiting
        expr: histogram_quantile(0.95, rate(tpud_inference_duration_seconds_bucket{phase="queue"}[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One run in twenty waits over 250 ms for {{ $labels.device }}."

      # The window is shorter than the wait, so that one burst, as at a restart, does not fire it.
      - alert: TpudRunsDropped
        expr: rate(tpud_runs_dropped_total[3m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Runs keep ending without a result: {{ $labels.reason }}."
