# Rendered from config/chart by config/render-manifests.sh.
---
# Source: gcd/templates/admission.yaml
# Whoever may edit an object's labels could have gcd delete it. This asks for the right to delete.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "gcd.gcd-system.guard-links"
  labels:
    app.kubernetes.io/name: gcd
    app.kubernetes.io/instance: "gcd"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # Subresources too: a write to the status of a built-in kind can change its labels.
      - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: [UPDATE]}
  variables:
    - name: links
      expression: |-
        ["gcd/owner-kind","gcd/owner-name","gcd/owner-namespace","gcd/owner-uid"]
    - name: marks
      expression: |-
        ["gcd/orphaned-since", "gcd/orphaned-proof", "gcd/was-serving", "gcd/queue-hold",
         "gcd/deleting-disk"]
    - name: keeps
      expression: |-
        ["gcd/keep","argocd.argoproj.io/sync-options","aws.cluster.x-k8s.io/external-resource-gc","helm.sh/resource-policy","kor/used","kubernetes.io/bootstrapping","kustomize.toolkit.fluxcd.io/prune","kustomize.toolkit.fluxcd.io/reconcile","kustomize.toolkit.fluxcd.io/ssa","resources.gardener.cloud/keep-object","velero.io/restore-name"]
    - name: edits
      expression: |-
        [
          {"was": oldObject.metadata.?labels.orValue({}),
           "is": object.metadata.?labels.orValue({})},
          {"was": oldObject.metadata.?annotations.orValue({}),
           "is": object.metadata.?annotations.orValue({})}
        ]
    # Removing a link counts too: without its namespace, a link names another owner.
    - name: guarded
      expression: |-
        variables.links.filter(key, variables.edits.exists(edit, edit.was[?key] != edit.is[?key]))
        + variables.marks.filter(key, variables.edits.exists(edit,
            key in edit.is && edit.was[?key] != edit.is[?key]))
        + variables.keeps.filter(key, variables.edits.exists(edit,
            key in edit.was && edit.was[?key] != edit.is[?key]))
        + ["app.kubernetes.io/name"].filter(key, variables.edits.exists(edit,
            edit.was[?key] == optional.of("gcd") && edit.was[?key] != edit.is[?key]))
  validations:
    - expression: |-
        size(variables.guarded) == 0 ||
        authorizer.group(request.resource.group).resource(request.resource.resource)
          .namespace(request.?namespace.orValue("")).name(request.name).check("delete").allowed()
      messageExpression: |-
        "this change to " + variables.guarded[0] +
        " could make gcd delete the object, so it needs the right to delete it"
      reason: Forbidden
---
# Source: gcd/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "gcd.gcd-system.guard-links"
  labels:
    app.kubernetes.io/name: gcd
    app.kubernetes.io/instance: "gcd"
spec:
  policyName: "gcd.gcd-system.guard-links"
  validationActions: ["Deny"]
