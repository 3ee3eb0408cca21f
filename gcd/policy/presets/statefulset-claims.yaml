# Claims of StatefulSets that were scaled down or deleted, unused for 30 days.
version: 1
policies:
  - name: statefulset-claims
    objects:
      # TEMPLATE-SET-ORDINAL. Once the set is gone, only the name says that the claim was its.
      # Four digits or a leading zero are more likely a date.
      - kind: PersistentVolumeClaim
        namePattern: '.+-.+-(?:0|[1-9][0-9]{0,2})'
    # A set at zero replicas is only paused, and keeps all of its claims.
    unused: {after: 30d, scaledDown: true}
