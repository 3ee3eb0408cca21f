# What a Helm release left behind, once no revision of it is stored.
version: 1
policies:
  - name: helm
    dependents:
      - kind: "*"
        selector: app.kubernetes.io/managed-by=Helm
        # Left alone, in this order: children that copied the marks, Helm's own records, hooks,
        # and what an ApplySet, a Flux Kustomization or Argo CD has adopted. Argo CD 2 marks an
        # object only with the instance label, where charts put the release's name.
        where: >-
          !(metadata.ownerReferences
          || metadata.labels.owner == 'helm'
          || metadata.annotations."helm.sh/hook"
          || metadata.labels."applyset.kubernetes.io/part-of"
          || metadata.labels."kustomize.toolkit.fluxcd.io/name"
          || metadata.annotations."argocd.argoproj.io/tracking-id"
          || metadata.labels."argocd.argoproj.io/instance"
          || (metadata.labels."app.kubernetes.io/instance"
          && metadata.labels."app.kubernetes.io/instance"
          != metadata.annotations."meta.helm.sh/release-name"))
          && metadata.annotations."meta.helm.sh/release-name"
    owner:
      anyOf:
        - kind: Secret
          namespace: {annotation: meta.helm.sh/release-namespace}
          matchLabels:
            owner: helm
            name: {annotation: meta.helm.sh/release-name}
        - kind: ConfigMap
          namespace: {annotation: meta.helm.sh/release-namespace}
          matchLabels:
            owner: helm
            name: {annotation: meta.helm.sh/release-name}
        # Flux may store a release in any namespace, so for its objects all are searched.
        - kind: Secret
          matchLabels:
            owner: helm
            name:
              field: >-
                metadata.labels."helm.toolkit.fluxcd.io/name"
                && metadata.annotations."meta.helm.sh/release-name"
        # Flux installs a release again if its storage is lost.
        - kind: HelmRelease.helm.toolkit.fluxcd.io
          ifServed: true
          name: {label: helm.toolkit.fluxcd.io/name}
          namespace: {label: helm.toolkit.fluxcd.io/namespace}
        # An Application with the release's name adopts it without changing any label.
        - kind: Application.argoproj.io
          ifServed: true
          name: {label: app.kubernetes.io/instance}
          namespace: argocd
    # A release may be stored where gcd can't see it, as with HELM_DRIVER=sql.
    unseenGrace: never
    # Helm's library writes under its program's name: helm, helm.exe, Flux's helm-controller.
    writtenBy: ["helm*", "terraform-provider-helm*"]
    whenServing: hold
