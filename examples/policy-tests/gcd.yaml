version: 1
policies:
  # A tenant's objects go once its Tenant is gone.
  - name: tenants
    dependents:
      - kind: Deployment
      - kind: ConfigMap
    owner:
      kind: Tenant.example.com
      name: {label: example.com/tenant}

  # A preview's Namespace goes after a week, with all that is in it.
  - name: previews
    dependents:
      - kind: Namespace
        selector: example.com/preview
        contents: delete
    expire: {after: 7d}
