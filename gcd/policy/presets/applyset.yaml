# Members of a kubectl ApplySet whose parent Secret or ConfigMap is gone.
version: 1
policies:
  - name: applyset
    dependents:
      - kind: "*"
        selector: applyset.kubernetes.io/part-of
        # Endpoints and owned children only copied the label. A parent is left alone, since its
        # own members would follow it. So is what Helm, Flux or Argo CD has adopted.
        where: >-
          kind != 'Endpoints'
          && !(metadata.ownerReferences
          || metadata.labels."applyset.kubernetes.io/id"
          || metadata.annotations."meta.helm.sh/release-name"
          || metadata.labels."kustomize.toolkit.fluxcd.io/name"
          || metadata.annotations."argocd.argoproj.io/tracking-id"
          || metadata.labels."argocd.argoproj.io/instance")
    # The id is a hash, so the parent is found by label, in any namespace.
    owner:
      anyOf:
        - kind: Secret
          matchLabels:
            applyset.kubernetes.io/id: {label: applyset.kubernetes.io/part-of}
        - kind: ConfigMap
          matchLabels:
            applyset.kubernetes.io/id: {label: applyset.kubernetes.io/part-of}
    # The parent may be a custom resource, which this policy doesn't see.
    unseenGrace: never
    # The first is kubectl's name under --server-side.
    writtenBy: [kubectl, kubectl-client-side-apply]
    whenServing: hold
