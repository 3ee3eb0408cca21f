apiVersion: v2
name: gcd
description: A garbage-collection daemon for what Kubernetes' own collector can't reach
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
