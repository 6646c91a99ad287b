rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="devstats"}', values: 1 1 1 0 0 0}
      - {series: 'devstats_late_seconds{stream="prices"}', values: 0 60 61 70 80 90}
      - {series: 'devstats_late_seconds{stream="Layout"}', values: 0 300 301 310 320 330}
      - {series: 'devstats_insert_errors_total{stream="prices"}', values: 3 3 3 4 4 4}
      - {series: 'devstats_rejected_total{stream="prices"}', values: 7 7 7 8 8 8}
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 1m, exp_samples: []}
      - expr: 'count by (alertname) (ALERTS{alertstate="firing"})'
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="DevstatsConsumerDown"}', value: 1}
          - {labels: '{alertname="DevstatsPricesLate"}', value: 1}
          - {labels: '{alertname="DevstatsDimensionsLate"}', value: 1}
          - {labels: '{alertname="DevstatsInsertErrors"}', value: 1}
          - {labels: '{alertname="DevstatsDeadLetters"}', value: 1}
