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
      - kind: Workflow.argoproj.io
        ifServed: true
        selector: workflows.argoproj.io/completed!=false
        where: >-
          !(spec.ttlStrategy
          || status.storedWorkflowTemplateSpec.ttlStrategy
          || metadata.annotations."helm.sh/hook"
          || metadata.annotations."argocd.argoproj.io/hook")
      - kind: PipelineRun.tekton.dev
        ifServed: true
        where: &not-pruned >-
          !(metadata.annotations."pruner.tekton.dev/ttlSecondsAfterFinished"
          || metadata.annotations."pruner.tekton.dev/successfulHistoryLimit"
          || metadata.annotations."pruner.tekton.dev/failedHistoryLimit"
          || metadata.annotations."helm.sh/hook"
          || metadata.annotations."argocd.argoproj.io/hook")
      - kind: TaskRun.tekton.dev
        ifServed: true
        # A step of a pipeline goes with its PipelineRun.
        selector: "!tekton.dev/pipelineRun"
        where: *not-pruned
    expire: {after: 7d, from: finished}
