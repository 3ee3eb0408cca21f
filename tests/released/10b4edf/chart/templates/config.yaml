{{- include "gcd.check" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gcd.metadata" (list . "-config") | nindent 2 }}
data:
  config.yaml: |2
    {{- include "gcd.config" . | nindent 4 }}
