# actions-runner-controller's listeners and their RBAC, once the runner set is gone.
version: 1
policies:
  - name: arc
    dependents:
      - kind: AutoscalingListener.actions.github.com
      # The chart's own Roles have the scale-set labels too, but not the listener's.
      - kind: Role
        selector: auto-scaling-listener-name
      - kind: RoleBinding
        selector: auto-scaling-listener-name
    owner:
      anyOf:
        # excludeLabelPropagationPrefixes can strip a listener's labels, but not its spec.
        - kind: AutoscalingRunnerSet.actions.github.com
          name: {field: spec.autoscalingRunnerSetName}
          namespace: {field: spec.autoscalingRunnerSetNamespace}
        - kind: AutoscalingRunnerSet.actions.github.com
          name: {label: actions.github.com/scale-set-name}
          namespace: {label: actions.github.com/scale-set-namespace}
        # The chart names the set my_runners "my-runners", and leaves the _ in this label.
        - kind: AutoscalingRunnerSet.actions.github.com
          matchLabels:
            actions.github.com/scale-set-name:
              field: >-
                (contains(metadata.labels."actions.github.com/scale-set-name" || '', '_') || `null`)
                && metadata.labels."actions.github.com/scale-set-name"
          namespace: {label: actions.github.com/scale-set-namespace}
    # ARC sets no field manager, so it has the name of its program.
    writtenBy: [manager]
