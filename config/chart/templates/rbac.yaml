{{- $name := include "gcd.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gcd.metadata" (list . "") | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "gcd.clusterName" . | quote }}
  labels:
    {{- include "gcd.selector" . | nindent 4 }}
rules:
  {{- $reads := .Files.Get "reads.yaml" | fromYamlArray }}
  {{- concat $reads .Values.rbac.clusterRules .Values.rbac.extraClusterRules | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "gcd.clusterName" . | quote }}
  labels:
    {{- include "gcd.selector" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "gcd.clusterName" . | quote }}
subjects:
  - {kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "gcd.metadata" (list . "") | nindent 2 }}
rules:
  {{- $rules := .Values.rbac.rules | default list }}
  {{- if include "gcd.enforces" . }}
  {{- /* Without these, gcd could not even say which rights it lacks. */}}
  {{- $rules = concat $rules (include "gcd.ownRules" . | fromYamlArray) | uniq }}
  {{- end }}
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "gcd.metadata" (list . "") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
