# A starting point. Check it with `gcd validate -c FILE`, and see what it would do with
# `gcd plan -c FILE`. docs/configuration.md describes every key.
version: 1
mode: report  # makes no write; change it to enforce once the plan looks right

# A policy stops and asks when it would delete more than this, or most of its owners vanish.
breaker: {maxDeletes: 500, window: 10m, maxOwnersPercent: 50}

# Outside these hours, what is due waits. A policy may set its own.
# windows: [{cron: "0 9 * * 1-5", for: 8h, zone: Europe/Berlin}]

# Where warnings and deletions are told. One with a name gets only the namespaces that are
# annotated gcd/notify: NAME.
# notify:
#   - {format: slack, urlFile: slack-url}
#   - {name: team-a, format: apprise, urlFile: team-a-url}

policies:
  # Ready-made policies. `gcd presets` lists them all.
  - preset: gcd-labels
  - preset: gcd-ttl
  - preset: ephemeral-volumes
  - preset: helm
    excludeNamespaces: ["prod-*"]
    grace: 10m

  # Your own: a tenant's ClusterRoles and shared caches go when its Namespace does.
  - name: tenants
    dependents:
      - kind: ClusterRole
      - kind: ClusterRoleBinding
      - kind: ConfigMap
        selector: tier in (cache, scratch)
        namespaces: [shared, "team-*"]
    owner:
      kind: Namespace
      name: {label: example.com/tenant}
    grace: 30s       # for objects that gcd saw while their owner lived
    unseenGrace: 1h  # for the rest: old leaks, but also a restore under way

  # A preview goes a week after it was made, with a day's warning.
  - name: previews
    objects: [{kind: Namespace, selector: env=preview, contents: delete}]
    expire: {after: 7d}
    warn: 1d
    keepData: 7d  # for so long, `gcd restore` brings its claims back with their data

  # Finished Jobs go after three days, but for the newest five of each app.
  - name: old-jobs
    objects: [{kind: Job}]
    expire: {after: 3d, from: finished, keepNewest: 5, groupBy: metadata.labels.app}

  # The teams' ConfigMaps go once gcd has seen nothing refer to them for a month.
  - name: stale-config
    objects: [{kind: ConfigMap, namespaces: ["team-*"]}]
    unused: {after: 30d}

  # EBS volumes that outlived their PersistentVolume. This needs AWS credentials.
  # - name: disks
  #   volumes:
  #     provider: ebs
  #     region: eu-west-1
  #     clusterName: prod
  #     collect: {released: 1h}

  # The same on GKE and on AKS. These need kube-gcd[gcp] and kube-gcd[azure].
  # - name: gce-disks
  #   volumes: {provider: gce, project: my-project, collect: {released: 1h}}
  # - name: azure-disks
  #   volumes:
  #     provider: azure
  #     subscription: 00000000-0000-0000-0000-000000000000
  #     resourceGroups: [MC_shop_prod_eastus]
  #     collect: {released: 1h}

  # Any CSI driver's Released volumes with Retain. The driver deletes the data, with no snapshot.
  # - name: retained-volumes
  #   volumes: {provider: csi, drivers: [rbd.csi.ceph.com], collect: {retained: 30d}}

  # AWS load balancers whose Service, Ingress or Gateway is gone. Without after, it only reports.
  # - name: balancers
  #   loadBalancers: {provider: aws, region: eu-west-1, clusterName: prod, after: 1h}
