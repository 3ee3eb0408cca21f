{{/* An upgrade with --reuse-values has no responderRights, so the defaults are here too. */}}
{{- define "gcd.responderRights" -}}
{{- $may := dict "read" true "secrets" false "keep" false "restore" false -}}
{{- range $key, $value := .Values.responderRights -}}
  {{- if kindIs "bool" $value }}{{ $_ := set $may $key $value }}{{ end -}}
{{- end -}}
{{- /* The first chart always granted exec. Its Role, which has no annotation, keeps that. */ -}}
{{- if not (hasKey $may "exec") -}}
  {{- $role := lookup "rbac.authorization.k8s.io/v1" "Role" .Release.Namespace (print (include "gcd.name" .) "-responder") -}}
  {{- $inherits := and (not (empty $role)) (eq (dig "metadata" "annotations" "gcd/exec" "inherited" $role) "inherited") -}}
  {{- $_ := set (set $may "exec" $inherits) "inherited" $inherits -}}
{{- end -}}
{{- if and (not (and $may.read .Values.rbac.create)) (or $may.secrets $may.keep $may.restore) -}}
  {{- fail "responderRights.secrets, keep and restore need responderRights.read and rbac.create" -}}
{{- end -}}
{{- toYaml $may -}}
{{- end }}

{{/*
The responders' cluster-wide rules, made from gcd's own, as their commands judge what gcd judges.
A subresource is never passed on, nor any verb but list and watch on "*": get there takes in exec.
*/}}
{{- define "gcd.responderRules" -}}
{{- $may := include "gcd.responderRights" . | fromYaml -}}
{{- $own := concat (.Files.Get "reads.yaml" | fromYamlArray) .Values.rbac.clusterRules .Values.rbac.extraClusterRules -}}
{{- /* RBAC can't say "all but Secrets", so "*" becomes the groups that are served now. */ -}}
{{- $served := list -}}
{{- range .Capabilities.APIVersions -}}
  {{- if regexMatch "^[^/]+/v[0-9][^/]*$" . -}}
    {{- $served = append $served (dir .) -}}
  {{- end -}}
{{- end -}}
{{- range $rule := $own -}}
  {{- $has := $rule.verbs | default list -}}
  {{- $has = ternary (list "get" "list" "watch" "patch" "delete") $has (has "*" $has) -}}
  {{- $groups := $rule.apiGroups | default list -}}
  {{- $resources := list -}}
  {{- range $rule.resources -}}
    {{- if not (contains "/" .) }}{{ $resources = append $resources . }}{{ end -}}
  {{- end -}}
  {{- $any := has "*" $resources -}}
  {{- if and (not $may.secrets) (or (has "" $groups) (has "*" $groups)) -}}
    {{- $resources = without $resources "secrets" -}}
    {{- if $any -}}
      {{- $groups = ternary ($served | uniq | sortAlpha) (without $groups "") (has "*" $groups) -}}
    {{- end -}}
  {{- end -}}
  {{- $verbs := list -}}
  {{- range ternary (list "list" "watch") (list "get" "list" "watch") $any -}}
    {{- if has . $has }}{{ $verbs = append $verbs . }}{{ end -}}
  {{- end -}}
  {{- if and (not $any) (or (and $may.keep (has "patch" $has)) (and $may.restore (has "delete" $has))) -}}
    {{- $verbs = append $verbs "patch" -}}
  {{- end -}}
  {{- if and (not $any) $may.restore (has "delete" $has) -}}
    {{- $verbs = append $verbs "create" -}}
  {{- end -}}
  {{- if and $groups $resources $verbs }}
- {{ merge (dict "apiGroups" $groups "resources" $resources "verbs" $verbs) (pick $rule "resourceNames") | toJson }}
  {{- end -}}
{{- end -}}
{{- end }}
