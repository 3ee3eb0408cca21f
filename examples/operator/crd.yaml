apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workspaces.operator.example.com
spec:
  group: operator.example.com
  scope: Namespaced
  names: {kind: Workspace, plural: workspaces}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object}
