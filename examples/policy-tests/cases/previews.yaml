apiVersion: v1
kind: Namespace
metadata:
  name: pr-41
  creationTimestamp: 2025-01-06T09:00:00Z
  labels: {example.com/preview: "41"}
  annotations: {gcd/expect: collect}
---
# It goes with its Namespace.
apiVersion: v1
kind: Secret
metadata:
  name: database
  namespace: pr-41
  annotations: {gcd/expect: collect}
stringData:
  password: not-a-real-one
---
# With no creationTimestamp it was made just now, so its week is not over.
apiVersion: v1
kind: Namespace
metadata:
  name: pr-57
  labels: {example.com/preview: "57"}
  annotations: {gcd/expect: wait}
