# Each target waits as `in-use` while its user lives. rows.py describes the keys.

# Pod specs, and each place where one can be
a Pod's env names a Secret:
  target: Secret
  field: spec.containers[].env[].valueFrom.secretKeyRef.name
  user: {kind: Pod, spec: {containers: [{env: [{name: A, valueFrom: {secretKeyRef: {key: a, optional: true}}}]}]}}
a Pod pulls with a Secret:
  {target: Secret, user: Pod, field: "spec.imagePullSecrets[].name"}
a Pod's volume plugin names a Secret:
  target: Secret
  field: spec.volumes[].csi.nodePublishSecretRef.name
  user: {kind: Pod, spec: {volumes: [{name: v, csi: {driver: none}}]}}
an init container names a ConfigMap:
  target: ConfigMap
  field: spec.initContainers[].envFrom[].configMapRef.name
  user: {kind: Pod, spec: {initContainers: [{name: init, image: pause}]}}
a Pod mounts a claim:
  target: PersistentVolumeClaim
  field: spec.volumes[].persistentVolumeClaim.claimName
  user: {kind: Pod, spec: {volumes: [{name: v}]}}
a finished Pod still has its claim:
  target: PersistentVolumeClaim
  field: spec.volumes[].persistentVolumeClaim.claimName
  user: {kind: Pod, spec: {volumes: [{name: v}]}, status: {phase: Succeeded}}
a Pod has an ephemeral volume:
  target: {kind: PersistentVolumeClaim, metadata: {name: USER-scratch}}
  through: spec.volumes[].ephemeral
  user: &ephemeral
    kind: Pod
    spec:
      volumes:
        - name: scratch
          ephemeral:
            volumeClaimTemplate:
              spec: &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
an ephemeral volume names a class:
  target: StorageClass
  field: spec.volumes[].ephemeral.volumeClaimTemplate.spec.storageClassName
  user: *ephemeral
a Pod runs as an account:
  {target: ServiceAccount, user: Pod, field: spec.serviceAccountName}
a Pod runs as an account by the old alias:
  target: ServiceAccount
  through: spec.serviceAccountName
  user: {kind: Pod, spec: {serviceAccount: TARGET}}
a Pod names no account:
  alone: true
  target: {kind: ServiceAccount, metadata: {name: default}}
  through: spec.serviceAccountName
  user: Pod
a Pod names a device claim:
  target: ResourceClaim
  field: spec.resourceClaims[].resourceClaimName
  user: {kind: Pod, spec: {resourceClaims: [{name: gpu}]}}
a Pod names a device claim's template:
  target: ResourceClaimTemplate
  field: spec.resourceClaims[].resourceClaimTemplateName
  user: {kind: Pod, spec: {resourceClaims: [{name: gpu}]}}
a Pod's status names its generated device claim:
  target: ResourceClaim
  field: status.resourceClaimStatuses[].resourceClaimName
  user:
    kind: Pod
    spec: {resourceClaims: [{name: gpu, resourceClaimTemplateName: none}]}
    status: {resourceClaimStatuses: [{name: gpu}]}
a Pod mounts Gluster's Endpoints:
  target: Endpoints
  field: spec.volumes[].glusterfs.endpoints
  user: {kind: Pod, spec: {volumes: [{name: v, glusterfs: {path: p}}]}}
a Pod has a subdomain: {target: Service, user: Pod, field: spec.subdomain}
a Pod has a priority class: {target: PriorityClass, user: Pod, field: spec.priorityClassName}
a Pod has a runtime class: {target: RuntimeClass, user: Pod, field: spec.runtimeClassName}
a Pod is on a Node: {target: Node, user: Pod, field: spec.nodeName}
a Pod's volume names a driver:
  target: CSIDriver
  field: spec.volumes[].csi.driver
  user: {kind: Pod, spec: {volumes: [{name: v}]}}
a Pod names a trust bundle:
  target: ClusterTrustBundle
  through: spec.volumes[].projected.sources[].clusterTrustBundle
  user:
    kind: Pod
    spec: {volumes: [{name: v, projected: {sources: [{clusterTrustBundle: {name: TARGET, path: ca}}]}}]}
a Pod selects a trust bundle:
  target:
    kind: ClusterTrustBundle
    metadata: {name: "example.com:ca:TARGET", labels: {for: USER}}
    spec: {signerName: example.com/ca}
  through: spec.volumes[].projected.sources[].clusterTrustBundle
  user:
    kind: Pod
    spec:
      volumes:
        - name: v
          projected:
            sources:
              - clusterTrustBundle:
                  {signerName: example.com/ca, labelSelector: {matchLabels: {for: USER}}, path: ca}
a Pod names a GMSA credential:
  target: GMSACredentialSpec
  field: spec.securityContext.windowsOptions.gmsaCredentialSpecName
  user: Pod
in a PodTemplate:
  {target: Secret, user: PodTemplate, field: "template.spec.imagePullSecrets[].name"}
in a Deployment:
  {target: PriorityClass, user: Deployment, field: spec.template.spec.priorityClassName}
in a Deployment that is scaled to zero:
  target: Secret
  field: &pulled spec.template.spec.imagePullSecrets[].name
  user: {kind: Deployment, spec: {replicas: 0}}
in a ReplicaSet: {target: Secret, user: ReplicaSet, field: *pulled}
in a ReplicationController: {target: Secret, user: ReplicationController, field: *pulled}
in a StatefulSet: {target: Secret, user: StatefulSet, field: *pulled}
in a DaemonSet: {target: Secret, user: DaemonSet, field: *pulled}
in a Job: {target: Secret, user: Job, field: *pulled}
in a CronJob:
  target: Secret
  field: spec.jobTemplate.spec.template.spec.imagePullSecrets[].name
  user: CronJob
in a ControllerRevision:
  target: Secret
  field: data.spec.template.spec.imagePullSecrets[].name
  user: ControllerRevision
in a Pod, until it finishes:
  target: Secret
  field: spec.imagePullSecrets[].name
  user: Pod
  until: {status: {phase: Failed}}

# Storage
a StatefulSet has a Service: {target: Service, user: StatefulSet, field: spec.serviceName}
a StatefulSet has claims beyond its replicas:
  target: {kind: PersistentVolumeClaim, metadata: {name: data-USER-7}}
  twin: {metadata: {name: data-USER-old}}
  through: spec.volumeClaimTemplates[]
  user: &stateful
    kind: StatefulSet
    spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: *claim}]}
a StatefulSet's claim template names a class:
  target: StorageClass
  field: spec.volumeClaimTemplates[].spec.storageClassName
  user: *stateful
a claim names a class:
  {target: StorageClass, user: PersistentVolumeClaim, field: spec.storageClassName}
a claim names a class by the old annotation:
  target: StorageClass
  field: metadata.annotations.volume.beta.kubernetes.io/storage-class
  user: PersistentVolumeClaim
a claim names a volume:
  {target: PersistentVolume, user: PersistentVolumeClaim, field: spec.volumeName}
a claim names an attributes class:
  target: VolumeAttributesClass
  field: spec.volumeAttributesClassName
  user: PersistentVolumeClaim
a claim's status names an attributes class:
  target: VolumeAttributesClass
  field: status.currentVolumeAttributesClassName
  user: PersistentVolumeClaim
a claim is cloned, until it is bound:
  target: PersistentVolumeClaim
  through: spec.dataSource
  user:
    kind: PersistentVolumeClaim
    spec: {dataSource: {kind: PersistentVolumeClaim, name: TARGET}}
  until: {status: {phase: Bound}}
a claim is restored from a snapshot:
  target: VolumeSnapshot
  through: spec.dataSource
  user:
    kind: PersistentVolumeClaim
    spec: {dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: TARGET}}
a claim is populated from another namespace:
  target: {kind: Widget, metadata: {namespace: THERE}}
  through: spec.dataSourceRef
  user:
    kind: PersistentVolumeClaim
    spec: {dataSourceRef: {apiGroup: example.com, kind: Widget, name: TARGET, namespace: THERE}}
a volume names a class: {target: StorageClass, user: PersistentVolume, field: spec.storageClassName}
a volume names an attributes class:
  {target: VolumeAttributesClass, user: PersistentVolume, field: spec.volumeAttributesClassName}
a volume names a driver: {target: CSIDriver, user: PersistentVolume, field: spec.csi.driver}
a volume's driver needs a Secret:
  target: Secret
  field: spec.csi.nodeStageSecretRef.name
  user: {kind: PersistentVolume, spec: {csi: {nodeStageSecretRef: {namespace: HERE}}}}
a volume's Secret has no namespace:
  anywhere: true
  target: Secret
  field: spec.cephfs.secretRef.name
  user: {kind: PersistentVolume, spec: {csi: null, cephfs: {monitors: [none]}}}
an Azure volume's Secret is beside its claim:
  target: Secret
  field: spec.azureFile.secretName
  user:
    kind: PersistentVolume
    spec: {csi: null, azureFile: {shareName: s}, claimRef: {name: none, namespace: HERE}}
a Gluster volume names Endpoints:
  target: Endpoints
  field: spec.glusterfs.endpoints
  user: {kind: PersistentVolume, spec: {csi: null, glusterfs: {path: p, endpointsNamespace: HERE}}}
a released volume needs a Secret to be deleted:
  target: Secret
  field: metadata.annotations.volume.kubernetes.io/provisioner-deletion-secret-name
  user:
    kind: PersistentVolume
    metadata: {annotations: {volume.kubernetes.io/provisioner-deletion-secret-namespace: HERE}}
    status: {phase: Released}
an attachment names a volume:
  {target: PersistentVolume, user: VolumeAttachment, field: spec.source.persistentVolumeName}
an attachment names a Node: {target: Node, user: VolumeAttachment, field: spec.nodeName}
an attachment names a driver: {target: CSIDriver, user: VolumeAttachment, field: spec.attacher}
an attachment's inline volume needs a Secret:
  target: Secret
  field: spec.source.inlineVolumeSpec.csi.controllerPublishSecretRef.name
  user:
    kind: VolumeAttachment
    spec:
      source:
        persistentVolumeName: null
        inlineVolumeSpec:
          accessModes: [ReadWriteOnce]
          csi: {driver: none, volumeHandle: none, controllerPublishSecretRef: {namespace: HERE}}
a class names a driver: {target: CSIDriver, user: StorageClass, field: provisioner}
an attributes class names a driver: {target: CSIDriver, user: VolumeAttributesClass, field: driverName}
a CSINode names a driver:
  target: CSIDriver
  field: spec.drivers[].name
  user: {kind: CSINode, spec: {drivers: [{nodeID: none}]}}
a class names a Secret:
  target: Secret
  through: parameters.csi.storage.k8s.io/provisioner-secret-name
  user:
    kind: StorageClass
    parameters:
      csi.storage.k8s.io/provisioner-secret-name: TARGET
      csi.storage.k8s.io/provisioner-secret-namespace: HERE
a class names a Secret for each claim:
  target: Secret
  through: parameters.csiNodeStageSecretName
  user:
    kind: StorageClass
    parameters: {csiNodeStageSecretName: "${pvc.name}", csiNodeStageSecretNamespace: "${pvc.namespace}"}
  with: [{kind: PersistentVolumeClaim, metadata: {name: TARGET}, spec: {storageClassName: USER}}]
a class takes a Secret's name from each claim's annotation:
  target: Secret
  through: parameters.csi.storage.k8s.io/secret-name
  user:
    kind: StorageClass
    parameters:
      csi.storage.k8s.io/secret-name: "${pvc.annotations['example.com/key']}"
      csi.storage.k8s.io/secret-namespace: "${pvc.namespace}"
  with:
    - kind: PersistentVolumeClaim
      metadata: {annotations: {example.com/key: TARGET}}
      spec: {storageClassName: USER}
  alone: true
  until: {with: deleted}

# Accounts and roles
an account lists a Secret: {target: Secret, user: ServiceAccount, field: "secrets[].name"}
an account pulls with a Secret:
  {target: Secret, user: ServiceAccount, field: "imagePullSecrets[].name"}
a token belongs to an account:
  target: ServiceAccount
  field: metadata.annotations.kubernetes.io/service-account.name
  user: {kind: Secret, type: kubernetes.io/service-account-token}
a RoleBinding binds a Role:
  {target: Role, through: roleRef, user: {kind: RoleBinding, roleRef: {kind: Role, name: TARGET}}}
a RoleBinding binds a ClusterRole:
  {target: ClusterRole, through: roleRef, user: {kind: RoleBinding, roleRef: {name: TARGET}}}
a ClusterRoleBinding binds a ClusterRole:
  {target: ClusterRole, through: roleRef, user: {kind: ClusterRoleBinding, roleRef: {name: TARGET}}}
a running account needs its RoleBinding:
  target: {kind: RoleBinding, subjects: [{kind: ServiceAccount, name: USER}]}
  twin: {subjects: [{kind: ServiceAccount, name: idle}]}
  through: spec.serviceAccountName
  user: &running {kind: Pod, spec: {serviceAccountName: USER}}
a running account needs its ClusterRoleBinding:
  target: {kind: ClusterRoleBinding, subjects: [{kind: ServiceAccount, name: USER, namespace: HERE}]}
  twin: {subjects: [{kind: ServiceAccount, name: USER, namespace: THERE}]}
  through: spec.serviceAccountName
  user: *running
a running account needs a binding to its user name:
  target: {kind: ClusterRoleBinding, subjects: [{kind: User, name: "system:serviceaccount:HERE:USER"}]}
  twin: {subjects: [{kind: User, name: USER}]}
  through: spec.serviceAccountName
  user: *running
a running account needs a binding to its namespace's group:
  alone: true
  target: {kind: ClusterRoleBinding, subjects: [{kind: Group, name: "system:serviceaccounts:HERE"}]}
  twin: {subjects: [{kind: Group, name: "system:serviceaccounts:THERE"}]}
  through: spec.serviceAccountName
  user: *running
a bound ClusterRole aggregates another:
  target: {kind: ClusterRole, metadata: {labels: {part-of: USER}}}
  twin: {metadata: {labels: {part-of: nothing}}}
  through: aggregationRule.clusterRoleSelectors[]
  user: &aggregating
    kind: ClusterRole
    aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: USER}}]}
  with: [{kind: ClusterRoleBinding, roleRef: {name: USER}}]
a ClusterRole aggregates another, until it is unbound:
  target: {kind: ClusterRole, metadata: {labels: {part-of: USER}}}
  through: aggregationRule.clusterRoleSelectors[]
  user: *aggregating
  with: [{kind: RoleBinding, roleRef: {name: USER}}]
  until: {with: deleted}

# Ingresses
an Ingress has a certificate: {target: Secret, user: Ingress, field: "spec.tls[].secretName"}
an Ingress has a default backend:
  {target: Service, user: Ingress, field: spec.defaultBackend.service.name}
an Ingress's path has a backend:
  target: Service
  field: spec.rules[].http.paths[].backend.service.name
  user:
    kind: Ingress
    spec: {rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {port: {number: 80}}}}]}}]}
an Ingress's backend is a custom resource:
  target: Widget
  through: spec.defaultBackend.resource
  user:
    kind: Ingress
    spec: {defaultBackend: {service: null, resource: {apiGroup: example.com, kind: Widget, name: TARGET}}}
an Ingress names a class: {target: IngressClass, user: Ingress, field: spec.ingressClassName}
an IngressClass has parameters in a namespace:
  target: ConfigMap
  through: spec.parameters
  user:
    kind: IngressClass
    spec: {parameters: {kind: ConfigMap, name: TARGET, scope: Namespace, namespace: HERE}}
an IngressClass has cluster-scoped parameters:
  target: ClusterWidget
  through: spec.parameters
  user:
    kind: IngressClass
    spec: {parameters: {apiGroup: example.com, kind: ClusterWidget, name: TARGET}}

# The API server's extensions
a validating webhook has a Service:
  target: Service
  field: webhooks[].clientConfig.service.name
  user:
    kind: ValidatingWebhookConfiguration
    webhooks: &hooks [{clientConfig: {service: {namespace: HERE}}}]
a mutating webhook has a Service:
  target: Service
  field: webhooks[].clientConfig.service.name
  user: {kind: MutatingWebhookConfiguration, webhooks: *hooks}
an APIService has a Service:
  target: Service
  field: spec.service.name
  user: {kind: APIService, spec: {service: {namespace: HERE}}}
a CRD converts through a Service:
  target: Service
  field: spec.conversion.webhook.clientConfig.service.name
  user:
    kind: CustomResourceDefinition
    spec:
      conversion:
        strategy: Webhook
        webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: HERE}}}
a binding names a validating policy:
  {target: ValidatingAdmissionPolicy, user: ValidatingAdmissionPolicyBinding, field: spec.policyName}
a binding names a mutating policy:
  {target: MutatingAdmissionPolicy, user: MutatingAdmissionPolicyBinding, field: spec.policyName}
a binding names a parameter:
  target: ConfigMap
  through: spec.paramRef
  user:
    kind: ValidatingAdmissionPolicyBinding
    spec: {policyName: USER, paramRef: {name: TARGET, namespace: HERE, parameterNotFoundAction: Deny}}
  with:
    - kind: ValidatingAdmissionPolicy
      metadata: {name: USER}
      spec: {paramKind: {apiVersion: v1, kind: ConfigMap}}
a binding selects parameters in any namespace:
  anywhere: true
  target: {kind: Widget, metadata: {labels: {for: USER}}}
  through: spec.paramRef
  user:
    kind: MutatingAdmissionPolicyBinding
    spec: {policyName: USER, paramRef: {selector: {matchLabels: {for: USER}}, parameterNotFoundAction: Allow}}
  with:
    - kind: MutatingAdmissionPolicy
      metadata: {name: USER}
      spec: {paramKind: {apiVersion: example.com/v1, kind: Widget}}
a policy needs the definition of its parameters:
  target: CustomResourceDefinition
  through: spec.paramKind
  user:
    kind: ValidatingAdmissionPolicy
    spec: {paramKind: {apiVersion: TARGET.example.com/v1, kind: Thing}}
a FlowSchema has a priority level:
  {target: PriorityLevelConfiguration, user: FlowSchema, field: spec.priorityLevelConfiguration.name}

# Autoscalers and devices
an autoscaler scales a Deployment:
  target: Deployment
  through: spec.scaleTargetRef
  user: {kind: HorizontalPodAutoscaler, spec: {scaleTargetRef: {name: TARGET}}}
an autoscaler reads an Ingress's metric:
  target: Ingress
  through: spec.metrics[].object.describedObject
  user:
    kind: HorizontalPodAutoscaler
    spec:
      metrics:
        - type: Object
          object:
            describedObject: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: TARGET}
            metric: {name: requests}
            target: {type: Value, value: "1"}
a device claim names a class:
  target: DeviceClass
  field: spec.devices.requests[].exactly.deviceClassName
  user: {kind: ResourceClaim, spec: {devices: {requests: [{name: gpu}]}}}
a device claim's template names a class:
  target: DeviceClass
  field: spec.spec.devices.requests[].firstAvailable[].deviceClassName
  user:
    kind: ResourceClaimTemplate
    spec: {spec: {devices: {requests: [{name: gpu, firstAvailable: [{name: big}]}]}}}
a device claim is reserved for a Pod:
  target:
    kind: ResourceClaim
    status: {allocation: {}, reservedFor: [{resource: pods, name: USER, uid: UID}]}
  through: named in status.reservedFor[]
  user: Pod
a slice is on a Node: {target: Node, user: ResourceSlice, field: spec.nodeName}
a slice's device is on a Node:
  target: Node
  field: spec.devices[].nodeName
  user: {kind: ResourceSlice, spec: {perDeviceNodeSelection: true, devices: [{name: gpu}]}}

# Gateway API
a GatewayClass has parameters:
  target: ClusterWidget
  through: spec.parametersRef
  user: {kind: GatewayClass, spec: {parametersRef: {group: example.com, kind: ClusterWidget, name: TARGET}}}
a Gateway names a class: {target: GatewayClass, user: Gateway, field: spec.gatewayClassName}
a Gateway's listener has a certificate:
  target: Secret
  through: spec.listeners[].tls.certificateRefs[]
  user: {kind: Gateway, spec: &listeners {listeners: [{tls: {certificateRefs: [{name: TARGET}]}}]}}
a Gateway has a client certificate elsewhere:
  target: {kind: Secret, metadata: {namespace: THERE}}
  through: spec.tls.backend.clientCertificateRef
  user: {kind: Gateway, spec: {tls: {backend: {clientCertificateRef: {name: TARGET, namespace: THERE}}}}}
a Gateway trusts a CA:
  target: ConfigMap
  through: spec.tls.frontend.default.validation.caCertificateRefs[]
  user:
    kind: Gateway
    spec: {tls: {frontend: {default: {validation: &ca {caCertificateRefs: [{group: "", kind: ConfigMap, name: TARGET}]}}}}}
a Gateway has parameters:
  target: Widget
  through: spec.infrastructure.parametersRef
  user: {kind: Gateway, spec: {infrastructure: {parametersRef: &widget {group: example.com, kind: Widget, name: TARGET}}}}
a ListenerSet has a parent:
  {target: Gateway, through: spec.parentRef, user: {kind: ListenerSet, spec: {parentRef: {name: TARGET}}}}
a ListenerSet has a certificate:
  target: Secret
  through: spec.listeners[].tls.certificateRefs[]
  user: {kind: ListenerSet, spec: *listeners}
an HTTPRoute has a parent elsewhere:
  target: {kind: Gateway, metadata: {namespace: THERE}}
  through: spec.parentRefs[]
  user: {kind: HTTPRoute, spec: {parentRefs: [{name: TARGET, namespace: THERE}]}}
an HTTPRoute has a backend:
  target: Service
  through: &backends spec.rules[].backendRefs[]
  user: {kind: HTTPRoute, spec: &backend {rules: [{backendRefs: [{name: TARGET}]}]}}
a GRPCRoute has a backend: {target: Service, through: *backends, user: {kind: GRPCRoute, spec: *backend}}
a TLSRoute has a backend: {target: Service, through: *backends, user: {kind: TLSRoute, spec: *backend}}
a TCPRoute has a backend: {target: Service, through: *backends, user: {kind: TCPRoute, spec: *backend}}
a UDPRoute has a backend: {target: Service, through: *backends, user: {kind: UDPRoute, spec: *backend}}
an HTTPRoute mirrors to a Service:
  target: Service
  through: spec.rules[].filters[].requestMirror.backendRef
  user: {kind: HTTPRoute, spec: {rules: [{filters: [{requestMirror: {backendRef: {name: TARGET}}}]}]}}
a GRPCRoute's backend has an extension:
  target: Widget
  through: spec.rules[].backendRefs[].filters[].extensionRef
  user: {kind: GRPCRoute, spec: {rules: [{backendRefs: [{name: none, filters: [{extensionRef: *widget}]}]}]}}
a BackendTLSPolicy has a target:
  target: Service
  through: spec.targetRefs[]
  user: {kind: BackendTLSPolicy, spec: {targetRefs: [{group: "", kind: Service, name: TARGET}]}}
a BackendTLSPolicy trusts a CA:
  target: ConfigMap
  through: spec.validation.caCertificateRefs[]
  user: {kind: BackendTLSPolicy, spec: {validation: *ca}}
a route crosses namespaces by a grant:
  target:
    kind: ReferenceGrant
    metadata: {namespace: THERE}
    spec: &grant
      from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: HERE}]
      to: [{group: "", kind: Service, name: USER}]
  twin: {spec: {<<: *grant, to: [{group: "", kind: Service, name: another}]}}
  through: *backends
  user: {kind: HTTPRoute, spec: {rules: [{backendRefs: [{name: USER, namespace: THERE}]}]}}
