# Pods that succeeded or failed a week ago, and that nothing controls.
version: 1
policies:
  - name: finished-pods
    objects:
      - kind: Pod
        # Left alone even with `despite: [controller]`, in this order: Pods that go with their run,
        # those that a Job has yet to count, the kubelet's mirrors of static Pods, and hooks.
        where: >-
          !(metadata.ownerReferences[?contains(['Job', 'Workflow', 'TaskRun'], kind)]
          || metadata.finalizers[?@ == 'batch.kubernetes.io/job-tracking']
          || metadata.annotations."kubernetes.io/config.mirror"
          || metadata.annotations."helm.sh/hook"
          || metadata.annotations."argocd.argoproj.io/hook")
    expire: {after: 7d, from: finished}
