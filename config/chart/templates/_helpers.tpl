{{/* The instance's name. gcd itself makes the Lease and the ConfigMap that have it. */}}
{{- define "gcd.name" -}}
{{- dig "instance" "name" "gcd" (fromYaml .Values.config) -}}
{{- end }}

{{- define "gcd.selector" -}}
app.kubernetes.io/name: gcd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root context and a suffix for the name. */}}
{{- define "gcd.metadata" -}}
{{- $root := index . 0 -}}
name: {{ print (include "gcd.name" $root) (index . 1) | quote }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "gcd.selector" $root | nindent 2 }}
{{- end }}

{{- define "gcd.clusterName" -}}
{{ .Release.Namespace }}:{{ include "gcd.name" . }}
{{- end }}

{{/* What an enforcing gcd needs in its own namespace: its state, its Lease, and Events there. */}}
{{- define "gcd.ownRules" -}}
{{- $name := include "gcd.name" . | quote -}}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}], verbs: [get, list, watch, patch]}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, list, watch, patch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
{{- end }}

{{/* The sections that the chart adds to the config. */}}
{{- define "gcd.sections" -}}
{{- $journal := .Values.journal -}}
http:
  listen: ":8080"
  ui: {{ ternary "127.0.0.1:8081" "false" .Values.statusPage }}
journal:
  {{- if $journal.s3.bucket }}
  s3: {{ pick $journal.s3 "bucket" "prefix" (ternary "region" "bucket" (ne $journal.s3.region "")) | toJson }}
  {{- else }}
  path: /var/lib/gcd/journal.db
  {{- end }}
  keyFile: /etc/gcd/key/journal.key
  maxAge: {{ $journal.maxAge | quote }}
  maxSizeMiB: {{ int $journal.maxSizeMiB }}
{{- end }}

{{/*
The user's text is never parsed and written again: Helm would turn a name such as 1.10 or no
into another value, and gcd would look for the wrong owner.
*/}}
{{- define "gcd.config" -}}
{{ .Values.config | trimSuffix "\n" }}
{{ include "gcd.sections" . }}
{{- end }}

{{/* An upgrade with --reuse-values has no notify section. */}}
{{- define "gcd.notifySecret" -}}
{{- (.Values.notify | default dict).existingSecret | default "" -}}
{{- end }}

{{/* Not empty if some policy looks for unused objects while gcd may not read every kind. */}}
{{- define "gcd.unusedMayBeHeld" -}}
{{- $unused := false -}}
{{- $presets := list "hashed-config" "statefulset-claims" "dangling-bindings" "cert-manager" -}}
{{- range (fromYaml .Values.config).policies -}}
  {{- if kindIs "map" . -}}
    {{- $unused = or $unused (hasKey . "unused") (has .preset $presets) -}}
  {{- end -}}
{{- end -}}
{{- range concat .Values.rbac.clusterRules .Values.rbac.extraClusterRules -}}
  {{- if and (has "*" (.apiGroups | default list)) (has "*" (.resources | default list)) -}}
    {{- $unused = false -}}
  {{- end -}}
{{- end -}}
{{- if and $unused .Values.rbac.create }}true{{ end -}}
{{- end }}

{{- define "gcd.check" -}}
{{- $config := fromYaml .Values.config -}}
{{- $s3 := .Values.journal.s3.bucket -}}
{{- if hasKey $config "Error" -}}
  {{- fail (print "config is not YAML: " $config.Error) -}}
{{- end -}}
{{- range $key := list "http" "journal" -}}
  {{- if hasKey $config $key -}}
    {{- fail (printf "remove %s from config: the chart writes it, from its values journal and statusPage" $key) -}}
  {{- end -}}
{{- end -}}
{{- if not (hasKey (fromYaml (include "gcd.config" .)) "journal") -}}
  {{- fail "config must be one YAML document in block style, as the chart adds keys to its end" -}}
{{- end -}}
{{- include "gcd.checkKeys" . -}}
{{- if ne (toString (dig "instance" "namespace" .Release.Namespace $config)) .Release.Namespace -}}
  {{- fail "remove instance.namespace from config, or install into that namespace" -}}
{{- end -}}
{{- if not (or (include "gcd.notifySecret" .) .Values.volumeMounts) -}}
  {{- range $config.notify -}}
    {{- if and (kindIs "map" .) .urlFile -}}
      {{- if not (isAbs (toString .urlFile)) -}}
        {{- fail (printf "the Pod would lack the urlFile %v: set notify.existingSecret to a Secret with that key" .urlFile) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if and (gt (int .Values.replicas) 1) (not $s3) -}}
  {{- fail "several replicas need one journal that all can reach: set journal.s3.bucket" -}}
{{- end -}}
{{- if and $s3 (or .Values.journal.claim.existing .Values.journal.claim.storageClass) -}}
  {{- fail "the journal is in S3 or on a claim: set journal.s3 or journal.claim, not both" -}}
{{- end -}}
{{- if and $s3 (eq (toString (dig "instance" "leaderElection" true $config)) "false") -}}
  {{- fail "with journal.s3, several Pods may run at once: leave instance.leaderElection on" -}}
{{- end -}}
{{- end }}
