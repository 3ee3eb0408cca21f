{{- $name := include "gcd.name" . }}
{{- $config := fromYaml .Values.config }}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- /* Helm reads digits as a float, and would print an exponent. */}}
{{- $tag = ternary (int64 $tag) $tag (kindIs "float64" $tag) }}
{{- $journal := .Values.journal -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gcd.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    {{- if $journal.s3.bucket }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- else }}
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "gcd.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- /* --set makes a Boolean of azure.workload.identity/use=true, and a label must be text. */}}
        {{- $labels := include "gcd.selector" . | fromYaml }}
        {{- range $key, $value := .Values.podLabels }}
        {{- $labels = merge $labels (dict $key (toString $value)) }}
        {{- end }}
        {{- toYaml $labels | nindent 8 }}
      annotations:
        # Only the keys that need a restart. gcd reloads the others.
        checksum/restart: {{ list (include "gcd.sections" .) $config.instance (dig "limits" "workers" "" $config) | toJson | sha256sum | quote }}
        {{- with .Values.serviceAccount.annotations }}
        # A cloud gives a Pod its identity when the Pod is made.
        checksum/identity: {{ toJson . | sha256sum | quote }}
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ quote $name }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: gcd
          image: "{{ .Values.image.repository }}:{{ $tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run]
          env:
            - {name: GCD_CONFIG, value: /etc/gcd/config/config.yaml}
            - {name: GCD_HELM_RELEASE, value: {{ quote .Release.Name }}}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/gcd/config, readOnly: true}
            - {name: key, mountPath: /etc/gcd/key, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if not $journal.s3.bucket }}
            - {name: journal, mountPath: /var/lib/gcd}
            {{- end }}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          {{- with include "gcd.notifySecret" . }}
          projected:
            defaultMode: 288  # 0440
            sources:
              - configMap: {name: "{{ $name }}-config"}
              - secret: {name: {{ quote . }}}
          {{- else }}
          configMap: {name: "{{ $name }}-config"}
          {{- end }}
        - name: key
          secret:
            secretName: {{ $journal.existingKeySecret | default (print $name "-journal-key") | quote }}
            defaultMode: 288  # 0440
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
        {{- if not $journal.s3.bucket }}
        - name: journal
          persistentVolumeClaim:
            claimName: {{ $journal.claim.existing | default (print $name "-journal") | quote }}
        {{- end }}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- if gt (int .Values.replicas) 1 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "gcd.selector" . | nindent 14 }}
      {{- end }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "gcd.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "gcd.selector" . | nindent 6 }}
{{- end }}
