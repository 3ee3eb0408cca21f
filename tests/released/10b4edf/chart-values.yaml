# GUESS: Tenant.scene.example.com is the resource tenants.scene.example.com; --kubeconfig makes sure
config: |
  version: 1
  mode: enforce
  policies:
    - name: prompt
      dependents: [{kind: ConfigMap}, {kind: Secret}]
      owner: {kind: Tenant.scene.example.com, name: {label: example.com/prompt}}
      grace: 0s
      unseen_grace: 0s
    - name: patient
      dependents: [{kind: ConfigMap}]
      owner: {kind: Tenant.scene.example.com, name: {label: example.com/patient}}
      grace: 3000d
      unseenGrace: 3650d
    - name: tripped
      dependents: [{kind: ConfigMap}]
      owner: {kind: Tenant.scene.example.com, name: {label: example.com/tripped}}
      grace: 0s
      unseenGrace: 0s
      breaker: {maxDeletes: 1}
rbac:
  clusterRules:
  - apiGroups: ['']
    resources: [configmaps, secrets]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: ['']
    resources: [pods, podtemplates, replicationcontrollers]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, localqueues]
    verbs: [get, list, watch, patch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list, watch]
  - apiGroups: [scene.example.com]
    resources: [tenants]
    verbs: [get, list, watch]
  rules:
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [gcd]
    verbs: [get, list, watch, patch]
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [gcd]
    verbs: [get, list, watch, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
admission:
  linkKeys: [example.com/patient, example.com/prompt, example.com/tripped]
# The above is from this release's `gcd rbac -o values`.
image: {repository: registry.example.com/gcd, tag: mine}
responders: [{kind: User, name: on-call, apiGroup: rbac.authorization.k8s.io}]
