# docs/install-kubernetes.md is the guide.

image:
  # No image is published: build the Dockerfile, and push it to your registry.
  repository: kube-gcd
  tag: ""  # by default the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# More than one needs journal.s3.
replicas: 1

# `gcd rbac -c FILE -o values` prints config, rbac.clusterRules, rbac.rules and admission.linkKeys.
# The config is text, without the keys http and journal, which the chart adds.
config: |
  version: 1
  mode: report
  policies:
    - preset: ephemeral-volumes
    - preset: webhooks

rbac:
  create: true
  clusterRules:
    - apiGroups: ['']
      resources: [persistentvolumeclaims, podtemplates, replicationcontrollers]
      verbs: [list, watch]
    - apiGroups: ['']
      resources: [pods, services]
      verbs: [get, list, watch]
    - apiGroups: [admissionregistration.k8s.io]
      resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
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
    - apiGroups: [kueue.x-k8s.io]
      resources: [clusterqueues, localqueues]
      verbs: [get, list, watch]
    - apiGroups: [kueue.x-k8s.io]
      resources: [workloads]
      verbs: [list, watch]
  rules: []  # in the release's namespace
  extraClusterRules: []  # your own, beside the generated ones

journal:
  maxAge: 30d
  maxSizeMiB: 1024
  # A Secret with the key journal.key. Without one, the chart makes a key and upgrades keep it.
  # Set it wherever the chart is rendered without the cluster, as by Argo CD or `helm template`.
  existingKeySecret: ""
  claim:
    size: 2Gi
    storageClass: ""  # by default the cluster's
    existing: ""
  s3:
    bucket: ""  # set it to use S3 instead of a claim
    prefix: gcd/
    region: ""

# On the Pod's loopback, for `kubectl port-forward`.
statusPage: true

# RBAC subjects that may run history, restore and pause. They can act as gcd, so name only
# administrators, such as {kind: Group, name: on-call, apiGroup: rbac.authorization.k8s.io}.
responders: []

# Stops someone who may only edit labels or annotations from having gcd delete an object.
admission:
  enabled: false
  linkKeys: []  # beside gcd/owner-*
  keepKeys:  # each keeps an object from gcd
    - gcd/keep
    - argocd.argoproj.io/sync-options
    - aws.cluster.x-k8s.io/external-resource-gc
    - helm.sh/resource-policy
    - kor/used
    - kubernetes.io/bootstrapping
    - kustomize.toolkit.fluxcd.io/prune
    - kustomize.toolkit.fluxcd.io/reconcile
    - kustomize.toolkit.fluxcd.io/ssa
    - resources.gardener.cloud/keep-object
    - velero.io/restore-name
  actions: [Deny]  # [Warn, Audit] tries it out
  namespaceSelector: {}

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {cpu: "2", memory: 1Gi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

serviceAccount:
  annotations: {}  # such as eks.amazonaws.com/role-arn

env: []  # such as OTEL_EXPORTER_OTLP_ENDPOINT
volumes: []
volumeMounts: []
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
