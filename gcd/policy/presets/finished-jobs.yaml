# Jobs, Argo Workflows and Tekton runs that finished a week ago and have no other cleaner.
version: 1
policies:
  - name: finished-jobs
    # What a CronJob or CronWorkflow controls stays, as it does under any policy. Helm and Argo CD
    # remove a hook before its next run, and may still be waiting to see it finish.
    objects:
      - kind: Job
        where: >-
          spec.ttlSecondsAfterFinished == `null`
          && !(metadata.annotations."helm.sh/hook"
          || metadata.annotations."argocd.argoproj.io/hook")
    expire: {after: 7d, from: finished}
