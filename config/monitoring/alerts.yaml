# Prometheus alert rules for gcd. docs/runbook.md has an entry for each.
# They assume that each installation of gcd is one scrape job. GcdDown needs gcd in its name.
groups:
  - name: gcd
    rules:
      - alert: GcdDown
        expr: absent(up{job=~".*gcd.*"} == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No replica of gcd answers.

      - alert: GcdNoLeader
        expr: max by (job) (gcd_leader * gcd_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No replica of gcd is ready and leading.

      - alert: GcdBreakerTripped
        expr: max by (job, policy) (gcd_breaker_tripped) == 1
        labels: {severity: critical}
        annotations:
          summary: The breaker of policy {{ $labels.policy }} has tripped.

      - alert: GcdDeletionsStopped
        expr: max by (job, source) (gcd_problems{source=~"journal|state|breaker"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: gcd has stopped deleting, as its {{ $labels.source }} is failing.

      - alert: GcdProblem
        expr: max by (job, source) (gcd_problems{source!~"journal|state|breaker|not checked"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: gcd has a lasting {{ $labels.source }} problem.

      - alert: GcdWatchFailing
        expr: min by (job, kind) (gcd_watch_healthy) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: gcd can't watch {{ $labels.kind }}.

      # The window is longer than the longest backoff of a delete, 5 minutes.
      - alert: GcdWritesFailing
        expr: sum by (job, policy) (increase(gcd_failed_writes_total[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Writes of policy {{ $labels.policy }} keep failing.

      - alert: GcdObjectsHeld
        expr: >-
          sum by (job, policy, reason)
          (gcd_verdicts{verdict="hold", reason!~"breaker-tripped|paused"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Policy {{ $labels.policy }} holds objects ({{ $labels.reason }}).

      # It leaves out the waits that a policy asks for.
      - alert: GcdCascadeBlocked
        expr: >-
          sum by (job, policy, reason)
          (gcd_verdicts{verdict="wait",
          reason!~"grace|earlier-stage|not-due|warning-due|warned|outside-window|data-kept"}) > 0
        for: 24h
        labels: {severity: info}
        annotations:
          summary: Policy {{ $labels.policy }} has waited for a day ({{ $labels.reason }}).

      - alert: GcdBacklog
        expr: max by (job) (gcd_queue_depth) > 100
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: gcd is not keeping up with its queue.

      - alert: GcdPaused
        expr: max by (job) (gcd_paused) == 1
        for: 6h
        labels: {severity: info}
        annotations:
          summary: gcd has been paused for 6 hours.

      - alert: GcdDisksLeaking
        expr: max by (job) (sum by (job, instance) (gcd_leaked_monthly_cost)) > 100
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Leaked disks and load balancers cost about {{ $value | printf "%.0f" }} a month.
