# For `promtool test rules`. Each alert fires for the series that deserves it, and not for the one beside it.
rule_files: [../../monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="tpud", instance="gone"}', values: 0x30}
      - {series: 'up{job="other", instance="gone"}', values: 0x30}
      - {series: 'tpud_up{instance="stopped"}', values: 0x30}
      - {series: 'tpud_up{instance="restarted"}', values: 1x19 0 1x9}

      - {series: 'tpud_device_adopted{device="unplugged"}', values: 1x30}
      - {series: 'tpud_device_state{device="unplugged", state="ready"}', values: 0x30}
      - {series: 'tpud_device_adopted{device="off"}', values: 0x30}
      - {series: 'tpud_device_state{device="off", state="ready"}', values: 0x30}
      - {series: 'tpud_device_adopted{device="well"}', values: 1x30}
      - {series: 'tpud_device_state{device="well", state="ready"}', values: 1x30}

      - {series: 'tpud_device_concern{device="hot", reason="hot"}', values: 1x30}
      - {series: 'tpud_device_concern{device="well", reason="usb2"}', values: 1x30}
      - {series: 'tpud_device_resets_total{device="loose", reason="replugged"}', values: 0+1x30}
      - {series: 'tpud_device_resets_total{device="well", reason="requested"}', values: 0+1x30}
      - {series: 'tpud_device_busy_seconds_total{device="busy"}', values: 0+59x30}
      - {series: 'tpud_device_busy_seconds_total{device="well"}', values: 0+50x30}

      - {series: 'tpud_inference_duration_seconds_bucket{device="busy", phase="queue", le="0.25"}', values: 0+80x30}
      - {series: 'tpud_inference_duration_seconds_bucket{device="busy", phase="queue", le="1"}', values: 0+100x30}
      - {series: 'tpud_inference_duration_seconds_bucket{device="busy", phase="queue", le="+Inf"}', values: 0+100x30}
      - {series: 'tpud_inference_duration_seconds_bucket{device="well", phase="queue", le="0.25"}', values: 0+99x30}
      - {series: 'tpud_inference_duration_seconds_bucket{device="well", phase="queue", le="1"}', values: 0+100x30}
      - {series: 'tpud_inference_duration_seconds_bucket{device="well", phase="queue", le="+Inf"}', values: 0+100x30}
      - {series: 'tpud_runs_dropped_total{reason="queue_full"}', values: 0+5x30}
      - {series: 'tpud_runs_dropped_total{reason="no_device"}', values: 0x16 500x13}
    promql_expr_test:
      - expr: count by (alertname, instance, device, reason) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TpudExporterDown", instance="gone"}', value: 1}
          - {labels: '{alertname="TpudDown", instance="stopped"}', value: 1}
          - {labels: '{alertname="TpudDeviceNotReady", device="unplugged"}', value: 1}
          - {labels: '{alertname="TpudDeviceHot", device="hot", reason="hot"}', value: 1}
          - {labels: '{alertname="TpudDeviceResetting", device="loose"}', value: 1}
          - {labels: '{alertname="TpudDeviceSaturated", device="busy"}', value: 1}
          - {labels: '{alertname="TpudRunsWaiting", device="busy"}', value: 1}
          - {labels: '{alertname="TpudRunsDropped", reason="queue_full"}', value: 1}
