# Objects with an Argo CD tracking id whose Application is gone.
version: 1
policies:
  - name: argocd
    # `argocd app delete --cascade=false` leaves workloads running on purpose, and no mark on them.
    mode: report
    dependents:
      - kind: "*"
        # The id is app:group/Kind:namespace/name. One that describes another object is a copy.
        # A cluster-scoped object's id may hold any namespace. With an installation id, the
        # Application may belong to another Argo CD. Flux, Helm and kubectl leave the id on what
        # they adopt.
        where: >-
          metadata.annotations."argocd.argoproj.io/tracking-id"
          && !(metadata.annotations."argocd.argoproj.io/installation-id"
          || metadata.labels."kustomize.toolkit.fluxcd.io/name"
          || metadata.annotations."meta.helm.sh/release-name"
          || metadata.labels."applyset.kubernetes.io/part-of"
          || metadata.ownerReferences)
          && contains(metadata.annotations."argocd.argoproj.io/tracking-id",
          join('', [apiVersion == 'v1' && ':/' || '/', kind, ':']))
          && ends_with(metadata.annotations."argocd.argoproj.io/tracking-id",
          join('', [metadata.namespace && ':' || '', metadata.namespace || '', '/', metadata.name]))
    owner:
      kind: Application.argoproj.io
      # The app is `name` in Argo CD's own namespace, and `namespace_name` elsewhere.
      name: {annotation: argocd.argoproj.io/tracking-id, pattern: '^(?:[^:_]+_)?([^:_]+):'}
      namespace:
        annotation: argocd.argoproj.io/tracking-id
        pattern: '^([^:_]*(?=_)|)'
        default: argocd
    # The Application may be in another cluster.
    unseenGrace: never
    # The second is its name when it creates or replaces, and in older versions.
    writtenBy: [argocd-controller, argocd-application-controller]
    whenServing: hold
