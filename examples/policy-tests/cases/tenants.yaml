# The Tenant `shop` exists. There is no Tenant `blog`.
apiVersion: example.com/v1
kind: Tenant
metadata:
  name: shop
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-settings
  labels: {example.com/tenant: shop}
  annotations: {gcd/expect: keep}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: blog-settings
  labels: {example.com/tenant: blog}
  annotations: {gcd/expect: collect}
---
# Its Tenant is gone, but the Pod below still uses it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: blog-theme
  labels: {example.com/tenant: blog}
  annotations: {gcd/expect: wait}
---
apiVersion: v1
kind: Pod
metadata:
  name: archive
spec:
  containers:
    - name: archive
      image: example.com/archive
      envFrom:
        - configMapRef: {name: blog-theme}
---
# No Tenant could have this name, so gcd leaves the choice to a person.
apiVersion: v1
kind: ConfigMap
metadata:
  name: mislabelled
  labels: {example.com/tenant: Shop_2}
  annotations: {gcd/expect: hold}
