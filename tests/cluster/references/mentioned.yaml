# Each target waits as `mentioned` while its user lives. The custom kinds are stand-ins that take
# any fields; the fields are those of the projects' published schemas.
any custom resource: {target: Secret, user: Widget, field: spec.tls.secretName}
a part of a string:
  {target: ConfigMap, user: Widget, field: "spec.flags[]", value: "--maps=first,TARGET,last"}
a cluster-scoped resource that gives a namespace:
  target: Service
  field: spec.service.name
  user: {kind: ClusterWidget, spec: {service: {namespace: HERE}}}
an env value:
  target: Service
  field: spec.containers[].env[].value
  user: {kind: Pod, spec: {containers: [{env: [{name: DATABASE}]}]}}
a Role's resourceNames:
  target: Secret
  field: rules[].resourceNames[]
  user: {kind: Role, rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]}

cert-manager, a Certificate:
  target: Secret
  field: spec.secretName
  user: &certificate {apiVersion: cert-manager.io/v1, kind: Certificate}
cert-manager, a keystore:
  {target: Secret, user: *certificate, field: spec.keystores.jks.passwordSecretRef.name}
cert-manager, an Issuer:
  {target: Secret, user: {apiVersion: cert-manager.io/v1, kind: Issuer}, field: spec.ca.secretName}
cert-manager, a ClusterIssuer:
  anywhere: true
  target: Secret
  field: spec.acme.privateKeySecretRef.name
  user: {apiVersion: cert-manager.io/v1, kind: ClusterIssuer}
cert-manager, an injected CA:
  target: Secret
  field: metadata.annotations.cert-manager.io/inject-ca-from-secret
  value: HERE/TARGET
  user: ValidatingWebhookConfiguration
external-secrets, a target:
  target: Secret
  field: spec.target.name
  user: &external {apiVersion: external-secrets.io/v1, kind: ExternalSecret}
external-secrets, a target with no name: {target: Secret, user: *external, field: metadata.name}
external-secrets, a store's Secret:
  target: Secret
  field: spec.provider.vault.auth.tokenSecretRef.name
  user: &store {apiVersion: external-secrets.io/v1, kind: SecretStore}
external-secrets, a store's account:
  {target: ServiceAccount, user: *store, field: spec.provider.aws.auth.jwt.serviceAccountRef.name}
Flux, a decryption key:
  target: Secret
  field: spec.decryption.secretRef.name
  user: &kustomization {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization}
Flux, substitutions:
  {target: ConfigMap, user: *kustomization, field: "spec.postBuild.substituteFrom[].name"}
Flux, an account: {target: ServiceAccount, user: *kustomization, field: spec.serviceAccountName}
Flux, values:
  target: ConfigMap
  field: spec.valuesFrom[].name
  user: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease}
Argo, a Workflow's volume, until it finishes:
  target: PersistentVolumeClaim
  field: spec.volumes[].persistentVolumeClaim.claimName
  user: {apiVersion: argoproj.io/v1alpha1, kind: Workflow}
  until: {status: {phase: Succeeded}}
Argo, a Rollout's Service:
  target: Service
  field: spec.strategy.canary.stableService
  user: {apiVersion: argoproj.io/v1alpha1, kind: Rollout}
Argo, an ApplicationSet's token:
  target: Secret
  field: spec.generators[].scmProvider.github.tokenRef.secretName
  user: {apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet}
Prometheus, a plain list:
  target: ConfigMap
  field: spec.configMaps[]
  user: {apiVersion: monitoring.coreos.com/v1, kind: Prometheus}
Prometheus, a monitor's password:
  target: Secret
  field: spec.endpoints[].basicAuth.password.name
  user: {apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor}
Istio, a Gateway's certificate beside its Pods:
  anywhere: true
  target: {kind: Secret, metadata: {namespace: THERE}}
  field: spec.servers[].tls.credentialName
  user: {apiVersion: networking.istio.io/v1, kind: Gateway}
Istio, a short host:
  target: Service
  field: spec.host
  user: {apiVersion: networking.istio.io/v1, kind: DestinationRule}
Traefik, a certificate:
  target: Secret
  field: spec.tls.secretName
  user: &route {apiVersion: traefik.io/v1alpha1, kind: IngressRoute}
Traefik, a Service elsewhere:
  target: {kind: Service, metadata: {namespace: THERE}}
  field: spec.routes[].services[].name
  user: {<<: *route, spec: {routes: [{services: [{namespace: THERE}]}]}}
Traefik, a Middleware's users:
  target: Secret
  field: spec.basicAuth.secret
  user: {apiVersion: traefik.io/v1alpha1, kind: Middleware}
CloudNativePG, a superuser:
  target: Secret
  field: spec.superuserSecret.name
  user: &database {apiVersion: postgresql.cnpg.io/v1, kind: Cluster}
Strimzi, a broker's certificate:
  target: Secret
  field: spec.kafka.listeners[].configuration.brokerCertChainAndKey.secretName
  user: &kafka {apiVersion: kafka.strimzi.io/v1beta2, kind: Kafka}
Strimzi, a Secret that it generated and owns:
  target:
    kind: Secret
    metadata: {ownerReferences: [{<<: *kafka, name: USER, uid: UID, controller: false}]}
  through: named in metadata.ownerReferences[]
  user: *kafka
KubeVirt, a stopped machine's disk:
  target: PersistentVolumeClaim
  field: spec.template.spec.volumes[].dataVolume.name
  user: {apiVersion: kubevirt.io/v1, kind: VirtualMachine, spec: {runStrategy: Halted}}
Tekton, a run's workspace, until it finishes:
  target: Secret
  field: spec.workspaces[].secret.secretName
  user: {apiVersion: tekton.dev/v1, kind: PipelineRun}
  until: {status: {conditions: [{type: Succeeded, status: "False"}]}}
Crossplane, a provider's credentials:
  target: Secret
  field: spec.credentials.secretRef.name
  user:
    apiVersion: aws.upbound.io/v1beta1
    kind: ProviderConfig
    spec: {credentials: {secretRef: {namespace: HERE}}}
Velero, a storage location's credential:
  target: Secret
  field: spec.credential.name
  user: {apiVersion: velero.io/v1, kind: BackupStorageLocation}
a snapshot's source, until it is ready:
  target: PersistentVolumeClaim
  field: spec.source.persistentVolumeClaimName
  user: VolumeSnapshot
  until: {status: {readyToUse: true}}
ingress-nginx, an annotation:
  target: Secret
  field: metadata.annotations.nginx.ingress.kubernetes.io/auth-secret
  user: Ingress
ingress-nginx, an annotation with a namespace:
  target: {kind: ConfigMap, metadata: {namespace: THERE}}
  field: metadata.annotations.nginx.ingress.kubernetes.io/custom-headers
  value: THERE/TARGET
  user: Ingress
ingress-nginx, the default certificate:
  target: {kind: Secret, metadata: {namespace: THERE}}
  field: spec.template.spec.containers[].args[]
  value: --default-ssl-certificate=THERE/TARGET
  user: Deployment
ingress-nginx, a namespace from a variable:
  anywhere: true
  target: ConfigMap
  field: spec.template.spec.containers[].args[]
  value: --configmap=$(POD_NAMESPACE)/TARGET
  user: DaemonSet
reflector, a mirror:
  target: {kind: Secret, metadata: {namespace: THERE}}
  field: metadata.annotations.reflector.v1.k8s.emberstack.com/reflects
  value: THERE/TARGET
  user: Secret
