# Secrets that cert-manager issued, which no Certificate or anything else has named for 30 days.
version: 1
policies:
  - name: cert-manager
    objects:
      - kind: Secret
        # A mirror has its source's annotations, and the tool that made it would make it again.
        where: >-
          metadata.annotations."cert-manager.io/certificate-name"
          && !(metadata.annotations."reflector.v1.k8s.emberstack.com/reflects"
          || metadata.annotations."replicator.v1.mittwald.de/replicated-at"
          || metadata.annotations."kubed.appscode.com/origin")
    unused: {after: 30d}
    # A Certificate keeps its Secret even where `use.mentions` is off.
    uses:
      - {user: Certificate.cert-manager.io, ifServed: true, kind: Secret, name: spec.secretName}
      - {user: Issuer.cert-manager.io, ifServed: true, kind: Secret, name: spec.ca.secretName}
