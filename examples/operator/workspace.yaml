apiVersion: operator.example.com/v1
kind: Workspace
metadata:
  name: demo
