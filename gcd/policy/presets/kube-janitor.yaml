# Objects past the time in their janitor/ttl or janitor/expires annotation.
version: 1
policies:
  - name: kube-janitor
    objects:
      # kube-janitor leaves ControllerRevisions, and of the cluster-scoped kinds takes only Namespaces.
      - kind: "*"
        namespaces: ["*"]
        where: kind != 'ControllerRevision'
      # "*" leaves these two out.
      - kind: Namespace
        contents: delete
      - kind: PersistentVolumeClaim
    expire:
      format: kube-janitor
      after: {annotation: janitor/ttl}
      at: {annotation: janitor/expires}
    despite: [owner]
