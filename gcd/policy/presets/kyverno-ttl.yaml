# Objects past the time in their cleanup.kyverno.io/ttl label.
version: 1
policies:
  - name: kyverno-ttl
    objects:
      - kind: "*"
        # Endpoints only copy their Service's labels, and go when it does.
        where: kind != 'Endpoints'
      # "*" leaves these two out.
      - kind: Namespace
        contents: delete
      - kind: PersistentVolumeClaim
    expire:
      format: kyverno
      # The label holds a duration or a time. Kyverno ignores an annotation with this key.
      after: {label: cleanup.kyverno.io/ttl}
    despite: [owner]
