groups:
  - name: rigd
    rules:
      - alert: RigdDown
        expr: rigd_up == 0 or up{job="rigd"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The recorder on {{ $labels.instance }} does not answer. See its log."
      - alert: RigdBlocked
        expr: rigd_state{state="blocked"} == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.station }} cannot record. `rigd status` says why."
      - alert: RigdStreamDown
        expr: rigd_stream_up == 0 unless on (station, instance) rigd_state{state="idle"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stream }} on {{ $labels.station }} sends nothing. Check its cable."
      - alert: RigdSkew
        expr: rigd_skew_verdict{verdict="fail"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.camera }} on {{ $labels.station }} is out of step. Run `rigd shift check latency`."
      - alert: RigdDropping
        expr: rate(rigd_stream_dropped_total[10m]) / (rigd_stream_rate_hertz > 0) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} on {{ $labels.station }} loses samples. Run `rigd doctor`."
      - alert: RigdRefusing
        expr: >-
          (rigd_recent_episodes{result="refused"} >= 5)
          / ignoring (result) sum without (result) (rigd_recent_episodes{result!="discarded"}) > 0.25
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} refuses over a quarter of its takes. See `rigd ls --refused --since 1h`."
      - alert: RigdDiskLow
        expr: rigd_disk_left_seconds < 2 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} has room for under two hours. Offload, or set `keep_days`."
      - alert: RigdOffloadBehind
        expr: >-
          rigd_offload_oldest_waiting_seconds > 24 * 3600
          or time() - (rigd_offload_finished_timestamp_seconds > 0) > 24 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The offload of {{ $labels.station }} is a day behind. `rigd offload` says why."
      - alert: RigdErasureWaiting
        expr: rigd_erasures_waiting > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} will erase episodes within a week. See `rigd recall`."
