# What Operator Lifecycle Manager made across namespaces, once the operator or its group is gone.
version: 1
policies:
  - name: olm
    dependents:
      - kind: "*"
        # packageserver is a fixed value, not the name of a ClusterServiceVersion.
        selector: olm.owner.kind=ClusterServiceVersion,olm.owner!=packageserver
        # Endpoints and owned children only copied the labels.
        where: kind != 'Endpoints' && !(metadata.namespace && metadata.ownerReferences)
    owner:
      kind: ClusterServiceVersion.operators.coreos.com
      name: {label: olm.owner}
      namespace: {label: olm.owner.namespace}
    # In an upgrade, the next version has another name and adopts these objects.
    grace: 10m
    writtenBy: [olm, "olm.*", catalog]

  - name: olm-groups
    dependents:
      - kind: ClusterRole
        selector: olm.owner.kind=OperatorGroup
    owner:
      kind: OperatorGroup.operators.coreos.com
      name: {label: olm.owner}
      namespace: {label: olm.owner.namespace}
    grace: 10m
    writtenBy: [olm, "olm.*"]
