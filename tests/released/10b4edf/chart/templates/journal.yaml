{{- $journal := .Values.journal }}
{{- if not $journal.existingKeySecret }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (print (include "gcd.name" .) "-journal-key") }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "gcd.metadata" (list . "-journal-key") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
# Where lookup is blind, a sync fails on this instead of replacing the key.
immutable: true
data:
  journal.key: {{ dig "data" "journal.key" (randAlphaNum 48 | b64enc) $kept | quote }}
{{- end }}
{{- if not (or $journal.s3.bucket $journal.claim.existing) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "gcd.metadata" (list . "-journal") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $journal.claim.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ $journal.claim.size | quote }}
{{- end }}
