# A job is one model: a trainer, or all the workers of a group. Its name starts with
# "stream-perceptron". Counters are summed over a job, and gauges that every worker repeats are not.
groups:
  - name: stream-perceptron
    rules:
      - alert: PerceptronNoBetterThanBaseline
        # From counters, not error_rate, which stands still when labels stop coming.
        expr: |
          sum by (job) (rate(stream_perceptron_mistakes_total[5m])) > 0
          and sum by (job) (rate(stream_perceptron_mistakes_total[5m]))
            >= min by (job) (
              sum by (job, baseline) (rate(stream_perceptron_baseline_mistakes_total[5m]))
            )
          and sum by (job) (increase(stream_perceptron_labelled_total[5m])) >= 100
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} errs as often as the majority class or the last label would"
          runbook: Check the labels and the fields upstream, and whether the model is frozen. If the data is right, try --rule auto.

      - alert: PerceptronBudgetBurning
        # Under a tenth is left, or under half and the trend spends it within an hour.
        expr: |
          min by (job) (
            stream_perceptron_budget_left / stream_perceptron_budget_limit < 0.1
            or (
              stream_perceptron_budget_left / stream_perceptron_budget_limit < 0.5
              and predict_linear(stream_perceptron_budget_left[15m], 3600) <= 0
            )
          )
          unless max by (job) (stream_perceptron_frozen) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has {{ $value | humanizePercentage }} of its mistake budget left"
          runbook: Find what raised the error. If the error is normal, restart with a higher --max-mistakes.

      - alert: PerceptronBudgetSpent
        # The last value, so that a restart does not resolve the alert and raise it again.
        expr: max by (job) (last_over_time(stream_perceptron_frozen[5m])) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has spent its mistake budget and stopped learning"
          runbook: It still predicts. Mend the data, or accept the change, then restart with a higher --max-mistakes.

      - alert: PerceptronStalled
        # A serving replica neither checkpoints nor takes events, and is left out.
        expr: |
          min by (job) (
            stream_perceptron_last_event_age_seconds
            and (stream_perceptron_checkpoint_interval_seconds or stream_perceptron_events_total > 0)
          ) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has taken no record for {{ $value | humanizeDuration }}"
          runbook: If source_up is 0, check Kafka. If consumer_lag is 0, check the producer. Otherwise a sink is blocked; read the log.

      - alert: PerceptronLagging
        # A backlog that is draining, as after a crash, is not news. In a rebalance two workers
        # may report one partition.
        expr: |
          sum by (job) (max by (job, topic, partition) (stream_perceptron_consumer_lag)) > 10000
          and sum by (job) (max by (job, topic, partition) (stream_perceptron_consumer_lag))
            > 0.9 * sum by (job) (
              max by (job, topic, partition) (stream_perceptron_consumer_lag offset 5m)
            )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} is {{ $value | humanize }} records behind and not catching up"
          runbook: Add workers, up to one for each partition, or give a single trainer --kafka-client librdkafka. Act before retention deletes unread records.

      - alert: PerceptronRejecting
        expr: |
          sum by (job) (rate(stream_perceptron_rejected_total[5m])) / (
            sum by (job) (rate(stream_perceptron_rejected_total[5m]))
            + sum by (job) (rate(stream_perceptron_events_total[5m]))
          ) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} rejects {{ $value | humanizePercentage }} of its records"
          runbook: The reason label of rejected_total gives the kind of fault. The log and --dead-letters give the records.

      - alert: PerceptronCheckpointStale
        expr: |
          stream_perceptron_checkpoint_age_seconds
            > 3 * stream_perceptron_checkpoint_interval_seconds + 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has saved nothing for {{ $value | humanizeDuration }}"
          runbook: Read the log. Check the state volume's space and permissions, or for a group Kafka. A restart now repeats the unsaved work.

      - alert: PerceptronDown
        # The whole job, since a group takes over from a lost worker.
        expr: |
          max by (job) (up{job=~"stream-perceptron.*"}) == 0
          or absent(up{job=~"stream-perceptron.*"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ or $labels.job "stream-perceptron" }} has been down for five minutes'
          runbook: The log's last line gives the cause. Exit status 1 is a failure, 2 a wrong setting, and 3 a budget spent without --on-budget freeze.

      - alert: PerceptronRestarting
        # Each restart resets what the other alerts wait for, so a crash loop could hide from them.
        expr: changes(process_start_time_seconds{job=~"stream-perceptron.*"}[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in 30 minutes"
          runbook: Read the log of the previous process. If it was killed for memory, raise the limit.
