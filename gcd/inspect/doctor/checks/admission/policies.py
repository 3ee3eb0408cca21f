"""ValidatingAdmissionPolicies on DELETE whose parameters can't be had, or that say no."""

from collections.abc import Iterator
from dataclasses import dataclass

from gcd.core.model import kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Body, Meta, dig, kind_id
from gcd.core.model.refs import Ref, Selection
from gcd.core.model.text import plural, some
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.admission_rules import matches_delete, on_delete, resources_of, selects
from gcd.inspect.doctor.counters import Count
from gcd.inspect.doctor.examination import Examination
from gcd.inspect.doctor.fixes import Fix

CHECKS = "apiserver_validating_admission_policy_check_total"

_POLICY = "ValidatingAdmissionPolicy.admissionregistration.k8s.io"
_BINDING = "ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io"


@dataclass(frozen=True)
class Binding:
    kind: Kind
    meta: Meta
    spec: Body
    policy: Body  # its spec

    @property
    def rules(self) -> list[Body]:
        return dig(self.policy, "matchConstraints", "resourceRules") or []

    @property
    def effect(self) -> str:
        what = some(resources_of(on_delete(self.rules)))
        return f"policy {self.spec['policyName']} refuses the deletes of {what} that it matches"


async def on_deletes(exam: Examination) -> list[Binding]:
    specs = {each.metadata.name: dig(each.body, "spec") for _, each in await exam.bodies(_POLICY)}
    found = []
    for kind, item in await exam.bodies(_BINDING):
        spec = dig(item.body, "spec") or {}
        binding = Binding(kind, item.metadata, spec, specs.get(spec.get("policyName", "")) or {})
        narrower = dig(spec, "matchResources", "resourceRules")
        if on_delete(binding.rules) and (not narrower or on_delete(narrower)):
            found.append(binding)
    return found


def examine(exam: Examination, binding: Binding, refusals: list[Count]) -> None:
    where = (binding.kind, binding.meta)
    # A parameter that can't be had refuses a request even where the binding only warns.
    fails_closed = binding.policy.get("failurePolicy") != "Ignore"
    if fails_closed and (fault := _unusable(exam, binding)):
        message = (
            f"{fault}, so {binding.effect}. If that can't be mended, the fix saves the binding to "
            "a file and deletes it."
        )
        exam.report(
            "error", "parameter-unusable", *where, message, fixes.delete(exam.shell, *where)
        )
    elif fails_closed and (missing := _missing(exam, binding)):
        message = (
            f"Its parameter {some(missing)} is missing, and parameterNotFoundAction is Deny, so "
            f"{binding.effect}. Make the parameter again, or use the fix: it sets Allow, so that "
            "requests pass unchecked while there is none."
        )
        fix = _change(exam, binding, "paramRef/parameterNotFoundAction", "Allow")
        exam.report("error", "parameter-missing", *where, message, fix)
    elif denied := _denied_deletes(binding, refusals):
        message = (
            f"Policy {binding.spec['policyName']} has denied {plural(denied, 'delete')} since the "
            "API server started. If that is not intended, the fix makes this binding only warn."
        )
        fix = _change(exam, binding, "validationActions", ["Warn"])
        exam.report("info", "policy-denies", *where, message, fix)


def _parameter_kind(exam: Examination, binding: Binding) -> Kind | None:
    """The kind of its policy's parameters, if the cluster serves that at the version named."""
    api_version, name = (dig(binding.policy, "paramKind", k) or "" for k in ("apiVersion", "kind"))
    kind = exam.scan.catalog.kinds.get(kind_id(api_version, name))
    version = api_version.rpartition("/")[2]
    return kind if kind and version in (kind.version, *kind.versions) else None


def _unusable(exam: Examination, binding: Binding) -> str:
    """Why no parameter could ever be found, or nothing."""
    named, reference = binding.policy.get("paramKind"), binding.spec.get("paramRef")
    kind = _parameter_kind(exam, binding)
    if not named or named["apiVersion"].rpartition("/")[0] in exam.scan.catalog.stale_groups:
        return ""
    if kind is None:
        return f"Its parameters' kind, {named['kind']} of {named['apiVersion']}, is not served"
    if reference and reference.get("namespace") and not kind.namespaced:
        return f"Its paramRef gives a namespace, though {kind.name} is cluster-scoped"
    if reference and not reference.get("namespace") and kind.namespaced:
        if "" in _matched_namespaces(exam, binding):
            return "Its paramRef gives no namespace, though it matches cluster-scoped objects"
    return ""


def _missing(exam: Examination, binding: Binding) -> list[str]:
    reference, kind = binding.spec.get("paramRef"), _parameter_kind(exam, binding)
    if kind is None or dig(reference, "parameterNotFoundAction") != "Deny":
        return []
    if kind.id not in exam.scan.objects:
        exam.skip(
            f"could not list {kind.id}, which holds an admission policy's parameters", kind.id
        )
        return []
    name, namespace = dig(reference, "name"), dig(reference, "namespace") or ""
    # With no namespace of its own, a parameter is looked for beside each object.
    beside = kind.namespaced and not namespace
    wanted = set(_matched_namespaces(exam, binding)) if beside else {namespace}
    wanted -= {
        meta.namespace
        for meta in exam.scan.of(kind.id)
        if (meta.name == name if name else selects(dig(reference, "selector"), meta.labels))
    }
    return [
        str(Ref(kind.id, place, name) if name else Selection(kind.id, place, "its selector"))
        for place in sorted(wanted)
    ]


def _matched_namespaces(exam: Examination, binding: Binding) -> Iterator[str]:
    """The namespace of each object whose delete it would check. It is empty for cluster scope."""
    namespaces = {meta.name: meta for meta in exam.scan.of(kinds.NAMESPACE)}
    matches = (binding.policy.get("matchConstraints"), binding.spec.get("matchResources"))
    for kind, meta in exam.scan:
        place = meta.name if kind.id == kinds.NAMESPACE else meta.namespace
        if all(matches_delete(match, kind, meta, namespaces.get(place)) for match in matches):
            yield place


def _denied_deletes(binding: Binding, refusals: list[Count]) -> int:
    """The server's count has no operation, so it tells only of a policy on deletes alone."""
    deletes_alone = all(rule.get("operations") == ["DELETE"] for rule in binding.rules)
    if not deletes_alone or "Deny" not in binding.spec.get("validationActions", ()):
        return 0
    own = {"policy_binding": binding.meta.name, "enforcement_action": "deny"}
    return sum(int(count.value) for count in refusals if own.items() <= count.labels.items())


def _change(exam: Examination, binding: Binding, field: str, value: object) -> Fix:
    change = {"op": "replace", "path": f"/spec/{field}", "value": value}
    patch = exam.shell.patch(binding.kind, binding.meta, change)
    return fixes.change(exam.shell.after_backup(binding.kind, binding.meta, patch))
