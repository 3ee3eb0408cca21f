# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: GcdDown fires when the last replica goes
    interval: 1m
    input_series:
      - series: up{job="gcd", instance="a"}
        values: 0x60
      - series: up{job="gcd", instance="b"}
        values: 1x9 0x50
    alert_rule_test:
      - {alertname: GcdDown, eval_time: 15m, exp_alerts: []}
      - alertname: GcdDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No replica of gcd answers.

  - name: GcdNoLeader fires when only a standby is left
    interval: 1m
    input_series:
      - series: gcd_leader{job="gcd", instance="a"}
        values: 0x60
      - series: gcd_ready{job="gcd", instance="a"}
        values: 1x60
      - series: gcd_leader{job="gcd", instance="b"}
        values: 1x19 0x40
      - series: gcd_ready{job="gcd", instance="b"}
        values: 1x60
    alert_rule_test:
      - {alertname: GcdNoLeader, eval_time: 25m, exp_alerts: []}
      - alertname: GcdNoLeader
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: gcd}
            exp_annotations:
              summary: No replica of gcd is ready and leading.

  - name: GcdBreakerTripped fires at once, and once for both replicas
    interval: 1m
    input_series:
      - series: gcd_breaker_tripped{job="gcd", instance="a", policy="arc"}
        values: 0x4 1x9
      - series: gcd_breaker_tripped{job="gcd", instance="b", policy="arc"}
        values: 0x4 1x9
      - series: gcd_breaker_tripped{job="gcd", instance="a", policy="helm"}
        values: 0x14
    alert_rule_test:
      - {alertname: GcdBreakerTripped, eval_time: 4m, exp_alerts: []}
      - alertname: GcdBreakerTripped
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: gcd, policy: arc}
            exp_annotations:
              summary: The breaker of policy arc has tripped.

  - name: GcdDeletionsStopped fires for the journal, not for the config
    interval: 1m
    input_series:
      - series: gcd_problems{job="gcd", instance="a", source="journal"}
        values: 1x60
      - series: gcd_problems{job="gcd", instance="a", source="config"}
        values: 1x60
    alert_rule_test:
      - {alertname: GcdDeletionsStopped, eval_time: 4m, exp_alerts: []}
      - alertname: GcdDeletionsStopped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: gcd, source: journal}
            exp_annotations:
              summary: gcd has stopped deleting, as its journal is failing.

  - name: GcdProblem fires for the config, not for the journal or an unchecked kind
    interval: 1m
    input_series:
      - series: gcd_problems{job="gcd", instance="a", source="not checked"}
        values: 1x60
      - series: gcd_problems{job="gcd", instance="a", source="journal"}
        values: 1x60
      - series: gcd_problems{job="gcd", instance="a", source="config"}
        values: 1x60
      - series: gcd_problems{job="gcd", instance="a", source="cloud"}
        values: 0x60
    alert_rule_test:
      - {alertname: GcdProblem, eval_time: 14m, exp_alerts: []}
      - alertname: GcdProblem
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: gcd, source: config}
            exp_annotations:
              summary: gcd has a lasting config problem.

  - name: GcdWatchFailing fires for a kind that stays down, not for a slow start
    interval: 1m
    input_series:
      - series: gcd_watch_healthy{job="gcd", instance="a", kind="NodePool.karpenter.sh"}
        values: 0x60
      - series: gcd_watch_healthy{job="gcd", instance="a", kind="Pod"}
        values: 0x5 1x54
    alert_rule_test:
      - {alertname: GcdWatchFailing, eval_time: 14m, exp_alerts: []}
      - alertname: GcdWatchFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: gcd, kind: NodePool.karpenter.sh}
            exp_annotations:
              summary: gcd can't watch NodePool.karpenter.sh.

  - name: GcdWritesFailing fires for a failure every 5 minutes, not for a single one
    interval: 1m
    input_series:
      - series: gcd_failed_writes_total{job="gcd", instance="a", policy="arc"}
        values: 0x4 1x4 2x4 3x4 4x4 5x4 6x4
      - series: gcd_failed_writes_total{job="gcd", instance="a", policy="helm"}
        values: 0x4 1x30
    alert_rule_test:
      - {alertname: GcdWritesFailing, eval_time: 20m, exp_alerts: []}
      - alertname: GcdWritesFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: gcd, policy: arc}
            exp_annotations:
              summary: Writes of policy arc keep failing.

  - name: GcdObjectsHeld fires for a hold, not for the pause
    interval: 1m
    input_series:
      - series: gcd_verdicts{job="gcd", instance="a", policy="arc", verdict="hold", reason="owner-replaced"}
        values: 2x70
      - series: gcd_verdicts{job="gcd", instance="a", policy="arc", verdict="hold", reason="paused"}
        values: 9x70
    alert_rule_test:
      - {alertname: GcdObjectsHeld, eval_time: 55m, exp_alerts: []}
      - alertname: GcdObjectsHeld
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, job: gcd, policy: arc, reason: owner-replaced}
            exp_annotations:
              summary: Policy arc holds objects (owner-replaced).

  - name: GcdCascadeBlocked fires for a blocker, not for a long grace, warning or other planned wait
    interval: 1m
    input_series:
      - series: gcd_verdicts{job="gcd", instance="a", policy="arc", verdict="wait", reason="in-use"}
        values: 1x1500
      - series: gcd_verdicts{job="gcd", instance="a", policy="arc", verdict="wait", reason="grace"}
        values: 9x1500
      - series: gcd_verdicts{job="gcd", instance="a", policy="ttl", verdict="wait", reason="not-due"}
        values: 9x1500
      - series: gcd_verdicts{job="gcd", instance="a", policy="ttl", verdict="wait", reason="warning-due"}
        values: 9x1500
      - series: gcd_verdicts{job="gcd", instance="a", policy="ttl", verdict="wait", reason="warned"}
        values: 9x1500
      - series: gcd_verdicts{job="gcd", instance="a", policy="ttl", verdict="wait", reason="outside-window"}
        values: 9x1500
      - series: gcd_verdicts{job="gcd", instance="a", policy="ttl", verdict="wait", reason="data-kept"}
        values: 9x1500
    alert_rule_test:
      - {alertname: GcdCascadeBlocked, eval_time: 23h, exp_alerts: []}
      - alertname: GcdCascadeBlocked
        eval_time: 25h
        exp_alerts:
          - exp_labels: {severity: info, job: gcd, policy: arc, reason: in-use}
            exp_annotations:
              summary: Policy arc has waited for a day (in-use).

  - name: GcdBacklog fires when the queue stays long
    interval: 1m
    input_series:
      - series: gcd_queue_depth{job="gcd", instance="a"}
        values: 5x9 900x50
    alert_rule_test:
      - {alertname: GcdBacklog, eval_time: 35m, exp_alerts: []}
      - alertname: GcdBacklog
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: gcd}
            exp_annotations:
              summary: gcd is not keeping up with its queue.

  - name: GcdPaused fires when a pause is forgotten
    interval: 1m
    input_series:
      - series: gcd_paused{job="gcd", instance="a"}
        values: 0x59 1x420
    alert_rule_test:
      - {alertname: GcdPaused, eval_time: 390m, exp_alerts: []}
      - alertname: GcdPaused
        eval_time: 430m
        exp_alerts:
          - exp_labels: {severity: info, job: gcd}
            exp_annotations:
              summary: gcd has been paused for 6 hours.

  - name: GcdDisksLeaking fires for the sum of the classes, counting one replica
    interval: 1m
    input_series:
      - series: gcd_leaked_monthly_cost{job="gcd", instance="a", class="released"}
        values: 60x420
      - series: gcd_leaked_monthly_cost{job="gcd", instance="a", class="stray"}
        values: 60x420
      - series: gcd_leaked_monthly_cost{job="gcd", instance="b", class="released"}
        values: 60x420
      - series: gcd_leaked_monthly_cost{job="gcd", instance="b", class="stray"}
        values: 60x420
    alert_rule_test:
      - {alertname: GcdDisksLeaking, eval_time: 5h, exp_alerts: []}
      - alertname: GcdDisksLeaking
        eval_time: 7h
        exp_alerts:
          - exp_labels: {severity: warning, job: gcd}
            exp_annotations:
              summary: Leaked disks and load balancers cost about 120 a month.
