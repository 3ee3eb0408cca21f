# docs/install-kubernetes.md is the guide.

image:
  # No image is published: build the Dockerfile, and push it to your registry.
  repository: kube-gcd
  tag: ""  # by default the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# More than one needs journal.s3.
replicas: 1

# `gcd rbac -c FILE -o values` prints config, rbac.clusterRules, rbac.rules and admission's keys.
# The config is text, without the keys http and journal, which the chart adds.
config: |
  version: 1
  mode: report
  policies:
    - preset: ephemeral-volumes
    - preset: webhooks

rbac:
  create: true
  # Beside those in reads.yaml, which are always granted.
  clusterRules:
    - apiGroups: ['']
      resources: [pods, services]
      verbs: [get, list, watch]
    - apiGroups: [actions.github.com]
      resources: [autoscalinglisteners, autoscalingrunnersets, ephemeralrunners, ephemeralrunnersets]
      verbs: [list, watch]
    - apiGroups: [apiextensions.k8s.io]
      resources: [customresourcedefinitions]
      verbs: [get, list, watch]
    - apiGroups: [apiregistration.k8s.io]
      resources: [apiservices]
      verbs: [get, list, watch]
    - apiGroups: [argoproj.io]
      resources: [applications, workflows]
      verbs: [list, watch]
    - apiGroups: [cert-manager.io]
      resources: [certificates, issuers]
      verbs: [list, watch]
    - apiGroups: [helm.toolkit.fluxcd.io]
      resources: [helmreleases]
      verbs: [list, watch]
    - apiGroups: [kaiwo.silogen.ai]
      resources: [kaiwoqueueconfigs]
      verbs: [list, watch]
    - apiGroups: [kueue.x-k8s.io]
      resources: [admissionchecks, cohorts, multikueueclusters, multikueueconfigs, provisioningrequestconfigs, resourceflavors, topologies, workloadpriorityclasses, workloads]
      verbs: [list, watch]
    - apiGroups: [kueue.x-k8s.io]
      resources: [clusterqueues, localqueues]
      verbs: [get, list, watch]
    - apiGroups: [kustomize.toolkit.fluxcd.io]
      resources: [kustomizations]
      verbs: [list, watch]
    - apiGroups: [operators.coreos.com]
      resources: [clusterserviceversions, operatorgroups]
      verbs: [list, watch]
    - apiGroups: [tekton.dev]
      resources: [pipelineruns, taskruns]
      verbs: [list, watch]
  rules: []  # in the release's namespace. A config that enforces gets its Lease and state anyway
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

notify:
  # A Secret whose keys become files beside the config, so `urlFile: slack-url` reads its key
  # slack-url.
  existingSecret: ""

# On the Pod's loopback, for `kubectl port-forward`.
statusPage: true

# For prometheus-operator, whose CRD must be installed first.
serviceMonitor:
  enabled: false
  interval: ""  # by default Prometheus' own
  labels: {}  # those that your Prometheus selects by, such as release: kube-prometheus-stack

# RBAC subjects who answer for gcd, such as
# {kind: Group, name: on-call, apiGroup: rbac.authorization.k8s.io}. They may see its status, config,
# log and Events, and may pause, resume and approve. docs/security.md says what each right amounts to.
responders: []
responderRights:
  read: true  # explain, plan, approve, doctor and report: read what gcd reads, except Secrets
  # history and restore. In gcd's Pod they can take its token, and so read Secrets and act as gcd.
  # Unless set, it is off, but an upgrade from the chart that always granted it keeps it.
  exec: null
  secrets: false  # read every Secret too: for policies that delete Secrets or Namespaces, or Helm's
  keep: false  # gcd keep: patch, in every namespace, the kinds that gcd may patch
  restore: false  # gcd restore: create and patch, in every namespace, the kinds that gcd may delete

# Stops someone who may only edit labels or annotations from having gcd delete an object.
admission:
  enabled: false
  linkKeys:  # beside gcd/owner-*; any edit of these is guarded
    - k8s-ttl-controller.twin.sh/refreshed-at
  ttlKeys:  # beside gcd/ttl and gcd/expires
    - cleanup.kyverno.io/ttl
    - janitor/expires
    - janitor/ttl
    - k8s-ttl-controller.twin.sh/ttl
  keepKeys:  # each keeps an object from gcd, as gcd/keep-until does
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
  # For a cloud identity: eks.amazonaws.com/role-arn, iam.gke.io/gcp-service-account, or
  # azure.workload.identity/client-id. EKS Pod Identity needs none.
  annotations: {}

env: []  # such as OTEL_EXPORTER_OTLP_ENDPOINT
volumes: []
volumeMounts: []
podLabels: {}  # on AKS, azure.workload.identity/use: "true"
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
