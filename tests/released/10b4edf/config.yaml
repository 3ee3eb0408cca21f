version: 1
mode: enforce
instance:
  name: gcd
  namespace: default
  leaderElection: false
breaker:
  maxDeletes: 100
  window: 10m
journal:
  path: journal.db
  keyFile: key
  maxAge: 3650d
policies:
- name: prompt
  dependents:
  - kind: ConfigMap
  - kind: Secret
  owner:
    kind: Tenant.scene.example.com
    name:
      label: example.com/prompt
  grace: 0s
  unseenGrace: 0s
- name: patient
  dependents:
  - kind: ConfigMap
  owner:
    kind: Tenant.scene.example.com
    name:
      label: example.com/patient
  grace: 3000d
  unseenGrace: 3650d
- name: queues
  dependents:
  - kind: ClusterQueue.kueue.x-k8s.io
  - kind: LocalQueue.kueue.x-k8s.io
  owner:
    kind: Tenant.scene.example.com
    name:
      label: example.com/queues
  grace: 0s
  unseenGrace: 0s
- name: tripped
  dependents:
  - kind: ConfigMap
  owner:
    kind: Tenant.scene.example.com
    name:
      label: example.com/tripped
  grace: 0s
  unseenGrace: 0s
  breaker:
    maxDeletes: 1
- name: counted
  dependents:
  - kind: ConfigMap
  owner:
    kind: Tenant.scene.example.com
    name:
      label: example.com/counted
  grace: 0s
  unseenGrace: 0s
  breaker:
    maxDeletes: 2
    window: 3650d
- name: approved
  dependents:
  - kind: ConfigMap
  owner:
    kind: Tenant.scene.example.com
    name:
      label: example.com/approved
  grace: 0s
  unseenGrace: never
  queues:
    evictAfter: 3650d
- name: finalized
  dependents:
  - kind: ConfigMap
  owner:
    kind: Tenant.scene.example.com
    name:
      label: example.com/finalized
  grace: 0s
  unseenGrace: 0s
  finalizers:
  - name: example.com/cleanup
    controller:
      kind: Deployment
      namespace: shop
      name: operator
    after: 0s
- name: disks
  volumes:
    region: eu-west-1
    clusterName: prod
    requestsPerSecond: 200
    keepSnapshots: 3650d
    collect:
      released: 0s
      retained: 3000d
      stray: 3650d
