# Objects that Flux applied, once their Kustomization or HelmRelease is gone.
version: 1
policies:
  - name: flux
    # `prune: false` and `deletionPolicy: Orphan` leave objects on purpose, and no mark on them.
    mode: report
    dependents:
      - kind: "*"
        selector: kustomize.toolkit.fluxcd.io/name
        # Endpoints and owned children only copied the labels. Other tools may adopt the rest.
        where: >-
          kind != 'Endpoints'
          && !(metadata.ownerReferences
          || metadata.annotations."meta.helm.sh/release-name"
          || metadata.labels."applyset.kubernetes.io/part-of"
          || metadata.annotations."argocd.argoproj.io/tracking-id"
          || metadata.labels."argocd.argoproj.io/instance")
    owner:
      kind: Kustomization.kustomize.toolkit.fluxcd.io
      name: {label: kustomize.toolkit.fluxcd.io/name}
      namespace: {label: kustomize.toolkit.fluxcd.io/namespace}
    # With spec.kubeConfig, the owner is in another cluster.
    unseenGrace: never
    writtenBy: [kustomize-controller]
    whenServing: hold

  - name: flux-helm
    mode: report
    dependents:
      - kind: "*"
        selector: helm.toolkit.fluxcd.io/name,owner!=helm
        where: >-
          kind != 'Endpoints'
          && !(metadata.ownerReferences
          || metadata.labels."applyset.kubernetes.io/part-of"
          || metadata.annotations."argocd.argoproj.io/tracking-id"
          || metadata.labels."argocd.argoproj.io/instance")
    owner:
      anyOf:
        - kind: HelmRelease.helm.toolkit.fluxcd.io
          name: {label: helm.toolkit.fluxcd.io/name}
          namespace: {label: helm.toolkit.fluxcd.io/namespace}
        # Deleting a suspended HelmRelease leaves the release installed, in Helm's care.
        - kind: Secret
          matchLabels:
            owner: helm
            name: {annotation: meta.helm.sh/release-name}
    unseenGrace: never
    writtenBy: [helm-controller]
    whenServing: hold
