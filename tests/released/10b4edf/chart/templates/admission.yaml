{{- if .Values.admission.enabled }}
{{- $name := printf "%s.%s.guard-links" (include "gcd.name" .) .Release.Namespace }}
{{- $own := list "gcd/owner-kind" "gcd/owner-name" "gcd/owner-namespace" "gcd/owner-uid" -}}
# Whoever may edit an object's labels could have gcd delete it. This asks for the right to delete.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "gcd.selector" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # Subresources too: a write to the status of a built-in kind can change its labels.
      - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: [UPDATE]}
  variables:
    - name: links
      expression: |-
        {{ concat $own .Values.admission.linkKeys | uniq | toJson }}
    - name: marks
      expression: |-
        ["gcd/orphaned-since", "gcd/orphaned-proof", "gcd/queue-hold", "gcd/deleting-disk"]
    - name: keeps
      expression: |-
        {{ toJson .Values.admission.keepKeys }}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "gcd.selector" . | nindent 4 }}
spec:
  policyName: {{ quote $name }}
  validationActions: {{ toJson .Values.admission.actions }}
  {{- with .Values.admission.namespaceSelector }}
  matchResources:
    namespaceSelector: {{ toJson . }}
  {{- end }}
{{- end }}
