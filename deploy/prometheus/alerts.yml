# The status page's notices use the same thresholds, from stream_perceptron/_monitor/notices.py.
#
# A job is one model: a trainer, or all the workers of a group. Its name starts with
# "stream-perceptron". Counters are summed over a job, and gauges that every worker repeats are not.
groups:
  - name: stream-perceptron
    rules:
      - alert: PerceptronNoBetterThanBaseline
        # Two classes are judged by AUC, since nothing beats "never" on error when one is rare, and
        # slow streams over a longer time. Other models must lose on both error and log loss. The
        # counters keep it quiet when labels stop coming and the gauges stand still.
        expr: |
          (
            avg by (job) (avg_over_time(stream_perceptron_auc{window="recent"}[5m])) < 0.55
            and min by (job) (
              sum by (job, class) (increase(stream_perceptron_class_labelled_total[5m]))
            ) >= 30
          ) or (
            avg by (job) (avg_over_time(stream_perceptron_auc{window="recent"}[1h])) < 0.55
            and min by (job) (
              sum by (job, class) (increase(stream_perceptron_class_labelled_total[1h]))
            ) >= 30
            unless avg by (job) (avg_over_time(stream_perceptron_auc{window="recent"}[5m])) >= 0.6
          ) or (
            sum by (job) (rate(stream_perceptron_mistakes_total[5m])) > 0
            and sum by (job) (rate(stream_perceptron_mistakes_total[5m]))
              >= min by (job) (
                sum by (job, baseline) (rate(stream_perceptron_baseline_mistakes_total[5m]))
              )
            and sum by (job) (increase(stream_perceptron_labelled_total[5m])) >= 100
            unless on (job) stream_perceptron_auc{window="all"}
            unless avg by (job) (avg_over_time(stream_perceptron_log_loss{window="recent"}[5m]))
              < 0.9 * avg by (job) (
                avg_over_time(stream_perceptron_baseline_log_loss{window="recent"}[5m])
              )
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} predicts no better than a baseline that looks at no field"
          runbook: Check the labels and the fields upstream, and whether the model is frozen. If the data is right, try --rule auto.

      - alert: PerceptronFieldVanished
        # After a day it is no longer news, and neither is a shift.
        expr: |
          min by (job, field) (
            stream_perceptron_field_present_ratio
            / (stream_perceptron_field_usual_present_ratio >= 0.2)
          ) < 0.1
          unless min by (job, field) (stream_perceptron_field_present_ratio offset 1d) < 0.02
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job }} no longer gets the field {{ printf "%q" $labels.field }}'
          runbook: Ask the producer whether the field was renamed or dropped. If it is gone for good, add it to --ignore.

      - alert: PerceptronFieldShifted
        expr: |
          max by (job, field) (stream_perceptron_field_shift) > 0.5
          unless max by (job, field) (stream_perceptron_field_shift offset 1d) > 0.5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job }} gets unusual values in the field {{ printf "%q" $labels.field }}'
          runbook: The status page shows the median now and before. If the unit or the spelling changed by mistake, mend the producer and roll the model back.

      - alert: PerceptronNoLabels
        expr: max by (job) (stream_perceptron_labels_missing) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} takes records and has found no label in any"
          runbook: The log names the fields that the records have. Check --label, --unwrap and --label-source.

      - alert: PerceptronLosingLabels
        expr: sum by (job) (increase(stream_perceptron_late_labels_total{outcome="evicted"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} stops waiting for labels early, for lack of room"
          runbook: Those events get --default-label or are dropped, and their real labels are lost. The log names the limit to raise. A shorter --label-timeout also makes room.

      - alert: PerceptronLabelsUnmatched
        # A label counts as unmatched only after --label-timeout, which may be weeks. Until then it
        # waits for its event, so a growing number of waiting labels counts as lost too.
        expr: |
          (
            sum by (job) (
              increase(stream_perceptron_late_labels_total{outcome=~"unmatched|duplicate"}[10m])
            )
            + clamp_min(sum by (job) (delta(stream_perceptron_waiting_labels[10m])), 0)
          ) >= 20 > 0.1 * sum by (job) (
            increase(stream_perceptron_late_labels_total{outcome="joined"}[10m])
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} gets many labels for which no event waits"
          runbook: Check that events and labels spell the id alike, and that --label-timeout is long enough. --dead-letters has the lost labels.

      - alert: PerceptronMemoryFull
        # A serving replica repeats its trainer's figures, and is left out.
        expr: |
          max by (job) (
            (
              delta(stream_perceptron_memory_short_events[10m]) > 0
              or (
                stream_perceptron_memory_short_events > 0
                and stream_perceptron_memory_bytes > 0.9 * stream_perceptron_memory_limit_bytes
              )
            )
            unless stream_perceptron_following
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has reached its memory limit, and learns some events only in part"
          runbook: Look for a field or a label that is really an id. If there is none, set --forget-after, or raise --max-memory and the container's limit.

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

      - alert: PerceptronNotFollowing
        expr: stream_perceptron_following == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read its state, and answers from an older model"
          runbook: The log says why. Restore the state, or upgrade the replica if a newer release wrote it.

      - alert: PerceptronRequestsFailing
        expr: |
          sum by (job) (
            rate(stream_perceptron_requests_total{route=~"/predict|/events|/labels", status=~"429|5.."}[5m])
          ) / sum by (job) (
            rate(stream_perceptron_requests_total{route=~"/predict|/events|/labels"}[5m])
          ) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} fails {{ $value | humanizePercentage }} of its requests"
          runbook: Status 503 means that there is no model yet, or that the inbox cannot write to its disk. 429 means that the inbox is behind. For 500, the log has the error.

      - alert: PerceptronDown
        # The whole job, since a group takes over from a lost worker.
        # Pods that vanish take their `up` with them, so a job is remembered for six hours.
        expr: |
          (
            group by (job) (last_over_time(up{job=~"stream-perceptron.*"}[6h]))
            unless max by (job) (up) == 1
          )
          or absent_over_time(up{job=~"stream-perceptron.*"}[6h])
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
