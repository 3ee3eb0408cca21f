version: 1
mode: enforce
policies:
  - name: workspaces
    dependents: [{kind: ConfigMap}]
    owner: gcd-labels
