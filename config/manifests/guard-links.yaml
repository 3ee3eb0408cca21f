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
        ["gcd/owner-kind","gcd/owner-name","gcd/owner-namespace","gcd/owner-uid","k8s-ttl-controller.twin.sh/refreshed-at"]
    - name: ttls
      expression: |-
        ["gcd/ttl","gcd/expires","cleanup.kyverno.io/ttl","janitor/expires","janitor/ttl","k8s-ttl-controller.twin.sh/ttl"]
    - name: marks
      expression: |-
        ["gcd/orphaned-since", "gcd/orphaned-proof", "gcd/was-serving", "gcd/queue-hold",
         "gcd/deleting-disk", "gcd/unused-since", "gcd/unused-proof", "gcd/due-proof",
         "gcd/delete-after", "gcd/warning-proof", "gcd/data-hold"]
    - name: keeps
      expression: |-
        ["gcd/keep","argocd.argoproj.io/sync-options","aws.cluster.x-k8s.io/external-resource-gc","helm.sh/resource-policy","kor/used","kubernetes.io/bootstrapping","kustomize.toolkit.fluxcd.io/prune","kustomize.toolkit.fluxcd.io/reconcile","kustomize.toolkit.fluxcd.io/ssa","resources.gardener.cloud/keep-object","velero.io/restore-name","gcd/keep-until"]
    - name: edits
      expression: |-
        [
          {"was": oldObject.metadata.?labels.orValue({}),
           "is": object.metadata.?labels.orValue({})},
          {"was": oldObject.metadata.?annotations.orValue({}),
           "is": object.metadata.?annotations.orValue({})}
        ]
    # Removing a link counts too: without its namespace, a link names another owner.
    # Removing a TTL counts if it said never, as a policy's own TTL may then apply.
    - name: changed
      expression: |-
        variables.links.filter(key, variables.edits.exists(edit, edit.was[?key] != edit.is[?key]))
        + (variables.marks + variables.ttls).filter(key, variables.edits.exists(edit,
            key in edit.is && edit.was[?key] != edit.is[?key]))
        + variables.ttls.filter(key, variables.edits.exists(edit,
            key in edit.was && !(key in edit.is)
            && edit.was[key].matches("(?i)^ *(never|forever|0+[smhdw]) *$")))
        + variables.keeps.filter(key, variables.edits.exists(edit,
            key in edit.was && edit.was[?key] != edit.is[?key]))
        + ["app.kubernetes.io/name"].filter(key, variables.edits.exists(edit,
            edit.was[?key] == optional.of("gcd") && edit.was[?key] != edit.is[?key]))
    # Moving a time later only postpones a deletion. Times of this one form sort as text.
    - name: guarded
      expression: |-
        variables.changed.filter(key, !variables.edits.all(edit,
          edit.was[?key] == edit.is[?key] || (
            key in edit.was && key in edit.is && edit.was[key] < edit.is[key]
            && [edit.was[key], edit.is[key]].all(time,
              time.matches("^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z$")))))
  validations:
    # gcd sets gcd/data-hold on volumes that it may not delete. Its right to its state shows it.
    - expression: |-
        size(variables.guarded) == 0 ||
        (variables.guarded == ["gcd/data-hold"] &&
          authorizer.group("").resource("configmaps").namespace("gcd-system")
            .name("gcd").check("patch").allowed()) ||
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
