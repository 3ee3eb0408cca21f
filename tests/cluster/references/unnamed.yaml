# Each target is used without being named.
a Service's Endpoints:
  target: {kind: Endpoints, metadata: {name: USER}}
  user: Service
  reason: live-controller
a Service's EndpointSlice:
  target: {kind: EndpointSlice, metadata: {labels: {kubernetes.io/service-name: USER}}}
  user: Service
  reason: live-controller
the default StorageClass:
  target: StorageClass
  field: metadata.annotations.storageclass.kubernetes.io/is-default-class
  value: "true"
the default IngressClass:
  target: IngressClass
  field: metadata.annotations.ingressclass.kubernetes.io/is-default-class
  value: "true"
the default PriorityClass: {target: PriorityClass, field: globalDefault, value: true}
a DeviceClass for an extended resource:
  {target: DeviceClass, field: spec.extendedResourceName, value: example.com/gpu}
