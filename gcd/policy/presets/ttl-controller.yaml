# Objects past the time in their k8s-ttl-controller.twin.sh/ttl annotation.
version: 1
policies:
  - name: ttl-controller
    objects:
      - kind: "*"
      # "*" leaves these two out.
      - kind: Namespace
        contents: delete
      - kind: PersistentVolumeClaim
    expire:
      format: ttl-controller
      after: {annotation: k8s-ttl-controller.twin.sh/ttl}
      from: {annotation: k8s-ttl-controller.twin.sh/refreshed-at, default: created}
    despite: [owner]
