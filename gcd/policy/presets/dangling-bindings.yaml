# Role bindings whose subjects are all ServiceAccounts, and have been gone for 30 days.
version: 1
policies:
  - name: dangling-bindings
    objects:
      # A platform binds accounts that it makes only on demand.
      - kind: RoleBinding
        namePattern: &not-the-platforms '(?!(?:system|kubeadm|eks|gce):).+'
        selector: &no-addon "!addonmanager.kubernetes.io/mode"
        # A user or a group can't be looked up.
        where: &only-accounts subjects && !(subjects[?kind != 'ServiceAccount'])
      - kind: ClusterRoleBinding
        namePattern: *not-the-platforms
        selector: *no-addon
        where: *only-accounts
    unused: {after: 30d}
