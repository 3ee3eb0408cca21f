# Each user names or describes its target without needing it, so the target goes at once.
a volume's claimRef:
  target: PersistentVolumeClaim
  field: spec.claimRef.name
  user: {kind: PersistentVolume, spec: {claimRef: {namespace: HERE}}}
a bound claim's data source:
  target: PersistentVolumeClaim
  field: spec.dataSource.name
  user:
    kind: PersistentVolumeClaim
    spec: {dataSource: {kind: PersistentVolumeClaim}}
    status: {phase: Bound}
an endpoint's targetRef:
  target: Pod
  field: endpoints[].targetRef.name
  user:
    kind: EndpointSlice
    addressType: FQDN
    endpoints: [{addresses: [none.example.com], targetRef: {kind: Pod, namespace: HERE}}]
an IPAddress's parentRef:
  target: Service
  field: spec.parentRef.name
  user:
    kind: IPAddress
    metadata: {name: 127.78.0.1}
    spec: {parentRef: {resource: services, namespace: HERE}}
a capacity's class: {target: StorageClass, user: CSIStorageCapacity, field: storageClassName}
a FlowSchema's subject:
  target: ServiceAccount
  field: spec.rules[].subjects[].serviceAccount.name
  user:
    kind: FlowSchema
    spec:
      rules:
        - subjects: [{kind: ServiceAccount, serviceAccount: {namespace: HERE}}]
          nonResourceRules: [{verbs: [get], nonResourceURLs: [/none]}]
a quota's scope:
  target: PriorityClass
  field: spec.scopeSelector.matchExpressions[].values[]
  user:
    kind: ResourceQuota
    spec: {scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In}]}}
a Service's selector:
  {target: &selected {kind: Pod, metadata: {labels: {app: TARGET}}}, user: Service, field: spec.selector.app}
a NetworkPolicy's selector:
  {target: *selected, user: NetworkPolicy, field: spec.podSelector.matchLabels.app}
a disruption budget's selector:
  {target: *selected, user: PodDisruptionBudget, field: spec.selector.matchLabels.app}
a binding's subject:
  target: ServiceAccount
  field: subjects[].name
  user: {kind: RoleBinding, subjects: [{kind: ServiceAccount}]}
an aggregating ClusterRole that isn't bound:
  target: {kind: ClusterRole, metadata: {labels: {part-of: TARGET}}}
  field: aggregationRule.clusterRoleSelectors[].matchLabels.part-of
  user: ClusterRole
the bootstrap role view, even when it is bound:
  target:
    kind: ClusterRole
    metadata: {labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}
  user: {kind: RoleBinding, roleRef: {name: view}}
a grant, for a parentRef that needs none:
  target:
    kind: ReferenceGrant
    metadata: {namespace: THERE}
    spec:
      from: [{group: gateway.networking.k8s.io, kind: GRPCRoute, namespace: HERE}]
      to: [{group: gateway.networking.k8s.io, kind: Gateway}]
  user: {kind: GRPCRoute, spec: {parentRefs: [{name: none, namespace: THERE}]}}
a field that names another kind:
  {target: ConfigMap, user: Pod, field: "spec.imagePullSecrets[].name"}
a part of a word: {target: Secret, user: Widget, field: spec.note, value: not-TARGET}
its own annotation: {target: Secret, field: metadata.annotations.example.com/name}

a status: {target: Secret, user: Widget, field: status.secretName}
an Application's resources:
  target: Secret
  field: status.resources[].name
  user: {apiVersion: argoproj.io/v1alpha1, kind: Application}
an Event:
  target: Secret
  field: involvedObject.name
  user: {kind: Event, involvedObject: {kind: Secret, namespace: HERE}}
a PolicyReport:
  target: Service
  field: results[].resources[].name
  user: {apiVersion: wgpolicyk8s.io/v1alpha2, kind: PolicyReport}
an EphemeralReport:
  target: Service
  field: spec.owner.name
  user: {apiVersion: reports.kyverno.io/v1, kind: EphemeralReport}
a report of Trivy's:
  target: Service
  field: metadata.labels.trivy-operator.resource.name
  user: {apiVersion: aquasecurity.github.io/v1alpha1, kind: ConfigAuditReport}
a backup of Velero's:
  target: PersistentVolumeClaim
  field: spec.tags.pvc
  user: {apiVersion: velero.io/v1, kind: PodVolumeBackup}
a kind in use.ignore:
  {target: Secret, user: {apiVersion: example.com/v1, kind: Inventory}, field: "spec.items[]"}

a ready snapshot:
  target: PersistentVolumeClaim
  field: spec.source.persistentVolumeClaimName
  user: {kind: VolumeSnapshot, status: {readyToUse: true}}
a finished Pod:
  target: Secret
  field: spec.imagePullSecrets[].name
  user: {kind: Pod, spec: {containers: [{args: [TARGET]}]}, status: {phase: Succeeded}}
a finished Job:
  target: Secret
  field: spec.template.spec.imagePullSecrets[].name
  user:
    kind: Job
    status:
      startTime: "2020-01-01T00:00:00Z"
      conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]
a finished Workflow:
  target: Secret
  field: spec.imagePullSecrets[].name
  user: {apiVersion: argoproj.io/v1alpha1, kind: Workflow, status: {phase: Failed}}

Helm's mark: {target: Secret, user: Deployment, field: metadata.annotations.meta.helm.sh/release-name}
Flux's mark: {target: Secret, user: Widget, field: metadata.labels.kustomize.toolkit.fluxcd.io/name}
operator-sdk's mark:
  target: Secret
  field: metadata.annotations.operator-sdk/primary-resource
  value: HERE/TARGET
  user: ConfigMap
last-applied-configuration:
  target: Secret
  field: metadata.annotations.kubectl.kubernetes.io/last-applied-configuration
  value: '{"spec":{"flags":["--secrets=TARGET,another"]}}'
  user: Widget
