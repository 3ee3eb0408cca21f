# What `gcd rbac` of release 10b4edf printed for ConfigMaps that follow a Service.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: default:INSTANCE
  labels: {app.kubernetes.io/name: gcd}
rules:
- apiGroups: ['']
  resources: [configmaps]
  verbs: [get, list, watch, patch, delete]
- apiGroups: ['']
  resources: [pods, podtemplates, replicationcontrollers]
  verbs: [list, watch]
- apiGroups: ['']
  resources: [services]
  verbs: [get, list, watch]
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: default:INSTANCE
  labels: {app.kubernetes.io/name: gcd}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: default:INSTANCE}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: USER}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: INSTANCE
  namespace: default
  labels: {app.kubernetes.io/name: gcd}
rules:
- apiGroups: ['']
  resources: [configmaps]
  resourceNames: [INSTANCE]
  verbs: [get, list, watch, patch]
- apiGroups: ['']
  resources: [configmaps]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: INSTANCE
  namespace: default
  labels: {app.kubernetes.io/name: gcd}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: INSTANCE}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: USER}
