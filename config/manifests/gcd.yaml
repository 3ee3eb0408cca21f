# Rendered from config/chart by config/render-manifests.sh.
---
# Source: gcd/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: "gcd-config"
  namespace: "gcd-system"
  labels:
    app.kubernetes.io/name: gcd
    app.kubernetes.io/instance: "gcd"
data:
  config.yaml: |2
    version: 1
    mode: report
    policies:
      - preset: ephemeral-volumes
      - preset: webhooks
    http:
      listen: ":8080"
      ui: 127.0.0.1:8081
    journal:
      path: /var/lib/gcd/journal.db
      keyFile: /etc/gcd/key/journal.key
      maxAge: "30d"
      maxSizeMiB: 1024
---
# Source: gcd/templates/journal.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: "gcd-journal"
  namespace: "gcd-system"
  labels:
    app.kubernetes.io/name: gcd
    app.kubernetes.io/instance: "gcd"
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: "2Gi"
---
# Source: gcd/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "gcd"
  namespace: "gcd-system"
  labels:
    app.kubernetes.io/name: gcd
    app.kubernetes.io/instance: "gcd"
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: gcd
      app.kubernetes.io/instance: "gcd"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: gcd
        app.kubernetes.io/name: gcd
      annotations:
        # Only the keys that need a restart. gcd reloads the others.
        checksum/restart: "900950290a6cc0fb9ac89736b21853b19a1c6d50e9416cab2d5503edf2dfb172"
    spec:
      serviceAccountName: "gcd"
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: gcd
          image: "kube-gcd:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [run]
          env:
            - {name: GCD_CONFIG, value: /etc/gcd/config/config.yaml}
            - {name: GCD_HELM_RELEASE, value: "gcd"}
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
            limits:
              cpu: "2"
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/gcd/config, readOnly: true}
            - {name: key, mountPath: /etc/gcd/key, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: journal, mountPath: /var/lib/gcd}
      volumes:
        - name: config
          configMap: {name: "gcd-config"}
        - name: key
          secret:
            secretName: "gcd-journal-key"
            defaultMode: 288  # 0440
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
        - name: journal
          persistentVolumeClaim:
            claimName: "gcd-journal"

---
# Source: gcd/templates/service.yaml
# For Prometheus to find each replica. The status page is not served here.
apiVersion: v1
kind: Service
metadata:
  name: "gcd-metrics"
  namespace: "gcd-system"
  labels:
    app.kubernetes.io/name: gcd
    app.kubernetes.io/instance: "gcd"
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: gcd
    app.kubernetes.io/instance: "gcd"
  ports:
    - {name: http, port: 8080, targetPort: http}
