# Prometheus rules, for a scrape job named "procura".
groups:
  - name: procura
    rules:
      - alert: ProcuraDown
        expr: absent(procura_ready == 1)
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No replica can record, so every agent is stopped. Its last log line says why.
      - alert: ProcuraReplicaUnready
        expr: up{job="procura"} == 0 or procura_ready == 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} is down or cannot record."
      - alert: ProcuraCommitsFailing
        expr: rate(procura_commit_failures_total[2m]) > 0
        for: 3m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot write. Check the database and its disk."
      - alert: ProcuraCheckpointStale
        expr: procura_checkpoint_age_seconds > 30
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} publishes no checkpoints, so a rollback could go unseen."
      - alert: ProcuraRefusing
        expr: sum(rate(procura_responses_total{status="503"}[5m])) / sum(rate(procura_responses_total[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Over 1% of requests get 503.
      - alert: ProcuraQueueFilling
        expr: procura_queue_depth > 2048
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: "The {{ $labels.queue }} queue of {{ $labels.instance }} is over half full."
      - alert: ProcuraSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(procura_request_duration_seconds_bucket{route="/v1/authorize"}[5m]))) > 0.25
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: One check in a hundred takes over 250 ms.
      - alert: ProcuraClockBehind
        expr: procura_clock_lead_seconds > 5
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "The clock of {{ $labels.instance }} is behind the ledger's time. Check NTP on every replica."
      - alert: ProcuraUnknownCredentials
        expr: sum(rate(procura_authentication_failures_total[5m])) > 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: Something keeps calling with a credential that the service does not know.
      - alert: ProcuraWitnessFailing
        expr: procura_witness_failing == 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.witness }} does not cosign. It is out of reach or has seen another history; the log says which."
