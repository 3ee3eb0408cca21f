# gcloud iam roles create gcd --project PROJECT --file config/gce-role.yaml
title: gcd
description: Labels, snapshots and deletes the disks that a cluster has leaked
stage: GA
includedPermissions:
  # These two are enough for report mode.
  - compute.disks.list
  - compute.snapshots.list
  - compute.disks.get
  - compute.disks.setLabels
  - compute.disks.createSnapshot
  - compute.disks.delete
  - compute.snapshots.get
  - compute.snapshots.create
  - compute.snapshots.setLabels
  - compute.snapshots.delete
  - compute.zoneOperations.get
  - compute.regionOperations.get
  - compute.globalOperations.get
  # Only for the snapshot of a regional disk.
  - compute.instances.useReadOnly
