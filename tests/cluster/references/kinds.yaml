# The least that the server accepts of each kind. A row's object is merged over it.
# A kind that isn't here is a custom one, and is given by its apiVersion.
Pod:
  apiVersion: v1
  spec: &pod {containers: &containers [{name: main, image: pause}]}
PodTemplate: {apiVersion: v1, template: {spec: *pod}}
ReplicationController:
  apiVersion: v1
  spec: {template: &template {metadata: {labels: {app: USER}}, spec: *pod}}
Deployment: &workload
  apiVersion: apps/v1
  spec: {selector: {matchLabels: {app: USER}}, template: *template}
ReplicaSet: *workload
StatefulSet: *workload
DaemonSet: *workload
Job:
  apiVersion: batch/v1
  spec: &job {template: {spec: {restartPolicy: Never, containers: *containers}}}
CronJob: {apiVersion: batch/v1, spec: {schedule: "@daily", jobTemplate: {spec: *job}}}
ControllerRevision: {apiVersion: apps/v1, revision: 1}
HorizontalPodAutoscaler:
  apiVersion: autoscaling/v2
  spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: none}}
PodDisruptionBudget: {apiVersion: policy/v1}
PriorityClass: {apiVersion: scheduling.k8s.io/v1, value: 0}
RuntimeClass: {apiVersion: node.k8s.io/v1, handler: runc}
Node: {apiVersion: v1}
Secret: {apiVersion: v1}
ConfigMap: {apiVersion: v1}
Event: {apiVersion: v1}
ResourceQuota: {apiVersion: v1}
ClusterTrustBundle: {apiVersion: certificates.k8s.io/v1beta1, spec: {trustBundle: PEM}}

PersistentVolumeClaim:
  apiVersion: v1
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
PersistentVolume:
  apiVersion: v1
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    csi: {driver: none, volumeHandle: none}
VolumeAttachment:
  apiVersion: storage.k8s.io/v1
  spec: {attacher: none, nodeName: none, source: {persistentVolumeName: none}}
StorageClass: {apiVersion: storage.k8s.io/v1, provisioner: none}
VolumeAttributesClass: {apiVersion: storage.k8s.io/v1, driverName: none, parameters: {a: b}}
CSIDriver: {apiVersion: storage.k8s.io/v1, spec: {}}
CSINode: {apiVersion: storage.k8s.io/v1}
CSIStorageCapacity: {apiVersion: storage.k8s.io/v1}

ResourceClaim: {apiVersion: resource.k8s.io/v1, spec: {}}
ResourceClaimTemplate: {apiVersion: resource.k8s.io/v1, spec: {spec: {}}}
DeviceClass: {apiVersion: resource.k8s.io/v1, spec: {}}
ResourceSlice:
  apiVersion: resource.k8s.io/v1
  spec: {driver: gpu.example.com, pool: {name: pool, resourceSliceCount: 1}}

Service: {apiVersion: v1, spec: {ports: [{port: 443}]}}
Endpoints: {apiVersion: v1}
EndpointSlice: {apiVersion: discovery.k8s.io/v1, addressType: IPv4}
Ingress:
  apiVersion: networking.k8s.io/v1
  spec: {defaultBackend: {service: {name: none, port: {number: 80}}}}
IngressClass: {apiVersion: networking.k8s.io/v1, spec: {controller: example.com/ingress}}
IPAddress: {apiVersion: networking.k8s.io/v1}
NetworkPolicy: {apiVersion: networking.k8s.io/v1}

ServiceAccount: {apiVersion: v1}
Role: {apiVersion: rbac.authorization.k8s.io/v1}
ClusterRole: {apiVersion: rbac.authorization.k8s.io/v1}
RoleBinding: &binding
  apiVersion: rbac.authorization.k8s.io/v1
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: none}
  subjects: [{kind: Group, name: developers}]
ClusterRoleBinding: *binding

ValidatingWebhookConfiguration: &webhooks
  apiVersion: admissionregistration.k8s.io/v1
  webhooks:
    - name: hook.example.com
      sideEffects: None
      admissionReviewVersions: [v1]
      clientConfig: {service: {name: none, namespace: none}}
MutatingWebhookConfiguration: *webhooks
ValidatingAdmissionPolicy:
  apiVersion: admissionregistration.k8s.io/v1
  spec:
    matchConstraints: &nothing
      resourceRules:
        - {apiGroups: [none.example.com], apiVersions: [v1], resources: [none], operations: [CREATE]}
    validations: [{expression: "true"}]
ValidatingAdmissionPolicyBinding:
  apiVersion: admissionregistration.k8s.io/v1
  spec: {policyName: none, validationActions: [Deny]}
MutatingAdmissionPolicy:
  apiVersion: admissionregistration.k8s.io/v1beta1
  spec:
    matchConstraints: *nothing
    reinvocationPolicy: Never
    mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{}"}}]
MutatingAdmissionPolicyBinding:
  apiVersion: admissionregistration.k8s.io/v1beta1
  spec: {policyName: none}
APIService:
  apiVersion: apiregistration.k8s.io/v1
  metadata: {name: v1.NAME.example.com}
  spec: {group: NAME.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1}
CustomResourceDefinition:
  apiVersion: apiextensions.k8s.io/v1
  metadata: {name: things.NAME.example.com}
  spec:
    group: NAME.example.com
    scope: Cluster
    names: {kind: Thing, plural: things}
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
FlowSchema:
  apiVersion: flowcontrol.apiserver.k8s.io/v1
  spec: {priorityLevelConfiguration: {name: global-default}}
PriorityLevelConfiguration:
  apiVersion: flowcontrol.apiserver.k8s.io/v1
  spec: {type: Limited, limited: {nominalConcurrencyShares: 1, limitResponse: {type: Reject}}}

GatewayClass: &gateway {apiVersion: gateway.networking.k8s.io/v1}
Gateway: *gateway
ListenerSet: *gateway
HTTPRoute: *gateway
GRPCRoute: *gateway
TLSRoute: *gateway
TCPRoute: *gateway
UDPRoute: *gateway
BackendTLSPolicy: *gateway
ReferenceGrant: *gateway
GMSACredentialSpec: {apiVersion: windows.k8s.io/v1}
VolumeSnapshot: {apiVersion: snapshot.storage.k8s.io/v1}
Widget: {apiVersion: example.com/v1}
ClusterWidget: {apiVersion: example.com/v1}
