# Rendered from config/chart by config/render-manifests.sh.
---
# Source: gcd/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "gcd"
  namespace: "gcd-system"
  labels:
    app.kubernetes.io/name: gcd
    app.kubernetes.io/instance: "gcd"
---
# Source: gcd/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "gcd-system:gcd"
  labels:
    app.kubernetes.io/name: gcd
    app.kubernetes.io/instance: "gcd"
rules:
  - apiGroups:
    - ""
    resources:
    - configmaps
    - endpoints
    - limitranges
    - namespaces
    - nodes
    - persistentvolumeclaims
    - persistentvolumes
    - pods
    - podtemplates
    - replicationcontrollers
    - resourcequotas
    - secrets
    - serviceaccounts
    - services
    verbs:
    - list
    - watch
  - apiGroups:
    - admissionregistration.k8s.io
    resources:
    - mutatingadmissionpolicies
    - mutatingadmissionpolicybindings
    - mutatingwebhookconfigurations
    - validatingadmissionpolicies
    - validatingadmissionpolicybindings
    - validatingwebhookconfigurations
    verbs:
    - list
    - watch
  - apiGroups:
    - apiextensions.k8s.io
    resources:
    - customresourcedefinitions
    verbs:
    - list
    - watch
  - apiGroups:
    - apiregistration.k8s.io
    resources:
    - apiservices
    verbs:
    - list
    - watch
  - apiGroups:
    - apps
    resources:
    - controllerrevisions
    - daemonsets
    - deployments
    - replicasets
    - statefulsets
    verbs:
    - list
    - watch
  - apiGroups:
    - autoscaling
    resources:
    - horizontalpodautoscalers
    verbs:
    - list
    - watch
  - apiGroups:
    - batch
    resources:
    - cronjobs
    - jobs
    verbs:
    - list
    - watch
  - apiGroups:
    - certificates.k8s.io
    resources:
    - certificatesigningrequests
    - clustertrustbundles
    verbs:
    - list
    - watch
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leasecandidates
    - leases
    verbs:
    - list
    - watch
  - apiGroups:
    - discovery.k8s.io
    resources:
    - endpointslices
    verbs:
    - list
    - watch
  - apiGroups:
    - flowcontrol.apiserver.k8s.io
    resources:
    - flowschemas
    - prioritylevelconfigurations
    verbs:
    - list
    - watch
  - apiGroups:
    - gateway.networking.k8s.io
    resources:
    - backendtlspolicies
    - gatewayclasses
    - gateways
    - grpcroutes
    - httproutes
    - listenersets
    - referencegrants
    - tcproutes
    - tlsroutes
    - udproutes
    verbs:
    - list
    - watch
  - apiGroups:
    - networking.k8s.io
    resources:
    - ingressclasses
    - ingresses
    - ipaddresses
    - networkpolicies
    - servicecidrs
    verbs:
    - list
    - watch
  - apiGroups:
    - node.k8s.io
    resources:
    - runtimeclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - policy
    resources:
    - poddisruptionbudgets
    verbs:
    - list
    - watch
  - apiGroups:
    - rbac.authorization.k8s.io
    resources:
    - clusterrolebindings
    - clusterroles
    - rolebindings
    - roles
    verbs:
    - list
    - watch
  - apiGroups:
    - resource.k8s.io
    resources:
    - deviceclasses
    - resourceclaims
    - resourceclaimtemplates
    - resourceslices
    verbs:
    - list
    - watch
  - apiGroups:
    - scheduling.k8s.io
    resources:
    - compositepodgroups
    - podgroups
    - priorityclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - storage.k8s.io
    resources:
    - csidrivers
    - csinodes
    - csistoragecapacities
    - storageclasses
    - volumeattachments
    - volumeattributesclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - pods
    - services
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - actions.github.com
    resources:
    - autoscalinglisteners
    - autoscalingrunnersets
    - ephemeralrunners
    - ephemeralrunnersets
    verbs:
    - list
    - watch
  - apiGroups:
    - apiextensions.k8s.io
    resources:
    - customresourcedefinitions
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - apiregistration.k8s.io
    resources:
    - apiservices
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - argoproj.io
    resources:
    - applications
    - workflows
    verbs:
    - list
    - watch
  - apiGroups:
    - cert-manager.io
    resources:
    - certificates
    - issuers
    verbs:
    - list
    - watch
  - apiGroups:
    - helm.toolkit.fluxcd.io
    resources:
    - helmreleases
    verbs:
    - list
    - watch
  - apiGroups:
    - kaiwo.silogen.ai
    resources:
    - kaiwoqueueconfigs
    verbs:
    - list
    - watch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - admissionchecks
    - cohorts
    - multikueueclusters
    - multikueueconfigs
    - provisioningrequestconfigs
    - resourceflavors
    - topologies
    - workloadpriorityclasses
    - workloads
    verbs:
    - list
    - watch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - clusterqueues
    - localqueues
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - kustomize.toolkit.fluxcd.io
    resources:
    - kustomizations
    verbs:
    - list
    - watch
  - apiGroups:
    - operators.coreos.com
    resources:
    - clusterserviceversions
    - operatorgroups
    verbs:
    - list
    - watch
  - apiGroups:
    - tekton.dev
    resources:
    - pipelineruns
    - taskruns
    verbs:
    - list
    - watch
---
# Source: gcd/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "gcd-system:gcd"
  labels:
    app.kubernetes.io/name: gcd
    app.kubernetes.io/instance: "gcd"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "gcd-system:gcd"
subjects:
  - {kind: ServiceAccount, name: "gcd", namespace: "gcd-system"}
---
# Source: gcd/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "gcd"
  namespace: "gcd-system"
  labels:
    app.kubernetes.io/name: gcd
    app.kubernetes.io/instance: "gcd"
rules:
  []
---
# Source: gcd/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "gcd"
  namespace: "gcd-system"
  labels:
    app.kubernetes.io/name: gcd
    app.kubernetes.io/instance: "gcd"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "gcd"}
subjects:
  - {kind: ServiceAccount, name: "gcd", namespace: "gcd-system"}
