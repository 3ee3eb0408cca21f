{{- with .Values.responders }}
{{- $name := include "gcd.name" $ }}
{{- $may := include "gcd.responderRights" $ | fromYaml -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "gcd.metadata" (list $ "-responder") | nindent 2 }}
  annotations:
    gcd/exec: {{ ternary "inherited" (toString $may.exec) (eq (toString $may.inherited) "true") | quote }}
rules:
  # Whether gcd runs, its log and its Events
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [{{ quote $name }}], verbs: [get]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ quote $name }}]
    verbs: [get]
  # Its config
  - {apiGroups: [""], resources: [configmaps], resourceNames: ["{{ $name }}-config"], verbs: [get]}
  # The status page
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  {{- if $may.exec }}
  # history and restore, which read the journal in the Pod
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  {{- end }}
  # pause, resume and approve
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ quote $name }}]
    verbs: [get, list, watch, patch]
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "gcd.metadata" (list $ "-responder") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "{{ $name }}-responder"}
subjects:
  {{- toYaml . | nindent 2 }}
{{- if and $.Values.rbac.create $may.read }}
{{- $role := print (include "gcd.clusterName" $) ":responder" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "gcd.selector" $ | nindent 4 }}
rules:
  # gcd's Events are beside the objects that they are about.
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [list, watch]}
  {{- include "gcd.responderRules" $ | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "gcd.selector" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
