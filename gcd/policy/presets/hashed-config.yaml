# ConfigMaps and Secrets with kustomize's hash in their name, unused for 30 days.
version: 1
policies:
  - name: hashed-config
    objects:
      # Ten digits alone are more likely a number than a hash.
      - kind: ConfigMap
        namePattern: &hashed '.+-(?![0-9]{10})[2456789bcdfghkmt]{10}'
      - kind: Secret
        namePattern: *hashed
    # An old ReplicaSet or ControllerRevision counts as a user, so a rollback finds its config.
    unused: {after: 30d}
