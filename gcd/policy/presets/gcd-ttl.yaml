# Objects past the time in their gcd/ttl or gcd/expires label or annotation.
version: 1
policies:
  - name: gcd-ttl
    objects:
      - kind: "*"
        # Endpoints only copy their Service's labels, and go when it does.
        where: kind != 'Endpoints'
      # "*" leaves these two out.
      - kind: Namespace
        contents: delete
      - kind: PersistentVolumeClaim
    expire:
      format: gcd
      after: [{label: gcd/ttl}, {annotation: gcd/ttl}]
      at: [{label: gcd/expires}, {annotation: gcd/expires}]
    despite: [owner]
