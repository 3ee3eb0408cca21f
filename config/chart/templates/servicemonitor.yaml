{{- /* An upgrade with --reuse-values has no serviceMonitor section. */ -}}
{{- $monitor := .Values.serviceMonitor | default dict }}
{{- if $monitor.enabled }}
{{- $labels := include "gcd.selector" . | fromYaml }}
{{- range $key, $value := $monitor.labels }}
{{- $labels = merge $labels (dict $key (toString $value)) }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "gcd.name" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "gcd.selector" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      {{- with $monitor.interval }}
      interval: {{ quote . }}
      {{- end }}
      # The alerts need a job for each installation, with gcd in its name.
      relabelings:
        - {action: replace, targetLabel: job, replacement: "gcd/{{ .Release.Namespace }}/{{ include "gcd.name" . }}"}
{{- end }}
