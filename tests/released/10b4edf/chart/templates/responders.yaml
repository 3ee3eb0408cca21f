{{- with .Values.responders }}
{{- $name := include "gcd.name" $ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "gcd.metadata" (list $ "-responder") | nindent 2 }}
rules:
  # history, restore and the status page
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/exec, pods/portforward], verbs: [get, create]}
  # pause, resume and approve
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ quote $name }}]
    verbs: [get, list, watch, patch]
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  # Until there is a state, the Lease is how those commands find gcd.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ quote $name }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "gcd.metadata" (list $ "-responder") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "{{ $name }}-responder"}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
