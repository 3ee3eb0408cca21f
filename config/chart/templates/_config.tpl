{{/* What gcd's spellings of one key or word have in common, such as unseenGrace and unseen_grace. */}}
{{- define "gcd.folded" -}}
{{- regexReplaceAll "[-_ ]" (toString . | trim | lower) "" -}}
{{- end }}

{{/* Fails on the first key of the config that gcd would refuse. */}}
{{- define "gcd.checkKeys" -}}
{{- $config := dict -}}
{{- range $key, $value := fromYaml .Values.config -}}
  {{- if not (hasPrefix "x-" (lower $key)) }}{{ $_ := set $config $key $value }}{{ end -}}
{{- end -}}
{{- include "gcd.checkValue" (list (.Files.Get "config-keys.json" | fromJson) (list "Config") $config "config") -}}
{{- end }}

{{/* Takes config-keys.json, the sections that the value may be, the value, and its path. */}}
{{- define "gcd.checkValue" -}}
{{- $sections := index . 0 }}{{ $forms := index . 1 }}{{ $value := index . 2 }}{{ $path := index . 3 -}}
{{- if kindIs "slice" $value -}}
  {{- range $n, $item := $value -}}
    {{- include "gcd.checkValue" (list $sections $forms $item (printf "%s[%d]" $path $n)) -}}
  {{- end -}}
{{- else if and (kindIs "map" $value) $forms -}}
  {{- /* The form that was meant is the one that knows most of the keys. */ -}}
  {{- $meant := dict -}}
  {{- range $form := $forms -}}
    {{- $known := dict -}}
    {{- range $key, $inner := get $sections $form -}}
      {{- $_ := set $known (include "gcd.folded" $key) $inner -}}
    {{- end -}}
    {{- $unknown := list -}}
    {{- range $key, $inner := $value -}}
      {{- /* Beside a preset, gcd passes over a key that has no value. */ -}}
      {{- $blank := and (hasKey $known "preset") (or (kindIs "invalid" $inner) (eq (toString $inner | trim) "")) -}}
      {{- if not (or $blank (hasKey $known "*") (hasKey $known (include "gcd.folded" $key))) -}}
        {{- $unknown = append $unknown $key -}}
      {{- end -}}
    {{- end -}}
    {{- $names := list -}}
    {{- range $key, $_ := $value }}{{ $names = append $names (include "gcd.folded" $key) }}{{ end -}}
    {{- $possible := or (not (hasKey $known "preset")) (has "preset" $names) -}}
    {{- if and $possible (or (not $meant) (le (len $unknown) (len $meant.unknown))) -}}
      {{- $meant = dict "form" $form "known" $known "unknown" $unknown -}}
    {{- end -}}
  {{- end -}}
  {{- with $meant.unknown -}}
    {{- fail (printf "%s has the unknown key %q; choose from %s" $path (first .) (get $sections $meant.form | keys | sortAlpha | join ", ")) -}}
  {{- end -}}
  {{- range $key, $inner := $value -}}
    {{- $below := get $meant.known (include "gcd.folded" $key) | default (get $meant.known "*") | default list -}}
    {{- include "gcd.checkValue" (list $sections $below $inner (print $path "." $key)) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* Not empty if the config, or one of its policies, is in enforce mode. */}}
{{- define "gcd.enforces" -}}
{{- $config := fromYaml .Values.config -}}
{{- $usual := include "gcd.mode" $config -}}
{{- $modes := list -}}
{{- range $key, $policies := $config -}}
  {{- if and (eq (include "gcd.folded" $key) "policies") (kindIs "slice" $policies) -}}
    {{- range $policies }}{{ $modes = append $modes (include "gcd.mode" . | default $usual) }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- if has "enforce" ($modes | default (list $usual)) }}true{{ end -}}
{{- end }}

{{- define "gcd.mode" -}}
{{- if kindIs "map" . -}}
  {{- range $key, $value := . -}}
    {{- if and $value (eq (include "gcd.folded" $key) "mode") }}{{ include "gcd.folded" $value }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- end }}
