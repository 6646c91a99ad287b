# For `devstats consume --metrics-port`, scraped as the job `devstats`.
# Where a label `runbook` is given, it names an entry in docs/runbook.md.
groups:
  - name: devstats
    rules:
      - alert: DevstatsConsumerDown
        expr: up{job="devstats"} == 0 or absent(up{job="devstats"})
        for: 1m
      - alert: DevstatsPricesLate
        expr: devstats_late_seconds{stream="prices"} > 60
        labels: {runbook: prices-late}
      - alert: DevstatsDimensionsLate
        expr: devstats_late_seconds{stream!="prices"} > 300
        labels: {runbook: dimensions-late}
      - alert: DevstatsInsertErrors
        expr: increase(devstats_insert_errors_total[5m]) > 0
        labels: {runbook: insert-errors}
      - alert: DevstatsDeadLetters
        expr: increase(devstats_rejected_total[15m]) > 0
        labels: {runbook: dead-letters}
