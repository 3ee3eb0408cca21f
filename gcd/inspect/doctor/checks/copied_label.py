"""Objects that an operator made, and gave the label by which Argo CD knows its own."""

from contextlib import suppress

from gcd.core.model.catalog import Kind
from gcd.core.model.keys import OWNER_KIND
from gcd.core.model.objects import Meta, Object, dig
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.examination import Examination, for_each
from gcd.inspect.doctor.fixes import Fix
from gcd.inspect.doctor.reader import ARGO_TRACKING_ID, LAST_APPLIED
from gcd.ports.cluster import ClusterError

APPLICATION = "Application.argoproj.io"
ARGO_LABEL = "argocd.argoproj.io/instance"
# Argo CD's default, but also the label of nearly every Helm chart.
SHARED_LABEL = "app.kubernetes.io/instance"
_EXCLUDED = "flags.excludeLabelPropagationPrefixes"

Identity = tuple[str, str, str, str]  # group, kind, namespace, name


async def run(exam: Examination) -> None:
    exam.note_scan_gaps()
    settings = await _argo_settings(exam)
    method = settings.get("application.resourceTrackingMethod", "")
    if method.startswith("annotation"):
        return
    applications = await _applications(exam)
    instances = {name for each in applications for name in _instance_names(each.metadata)}
    extraneous = _extraneous(applications)
    configured = settings.get("application.instanceLabelKey") or SHARED_LABEL
    # From 3.0 on, Argo CD tracks by annotation unless told otherwise, and ignores the label.
    annotated = set() if method == "label" else _annotated_instances(exam)
    suspects = []
    for kind, meta in exam.scan:
        # Argo CD prunes nothing that has an ownerReference.
        if not meta.labels or meta.owner_references or meta.deletion_timestamp:
            continue
        key = ARGO_LABEL if ARGO_LABEL in meta.labels else configured
        value = meta.labels.get(key)
        if not value or value in annotated or (key == SHARED_LABEL and value not in instances):
            continue
        if _made_by_arc(kind, meta):
            _report(exam, kind, meta, key, applications)
        elif LAST_APPLIED not in (meta.annotations or {}) and (
            OWNER_KIND in meta.labels
            or (kind.group, kind.name, meta.namespace, meta.name) in extraneous
        ):
            suspects.append((kind, meta, key))

    async def confirm(suspect: tuple[Kind, Meta, str]) -> None:
        kind, meta, key = suspect
        try:
            entries = await exam.reader.managed_fields(kind, meta)
        except ClusterError as error:
            if error.status != 404:
                exam.could_not(f"get {kind.id}", error, kind.id)
            return
        # What Argo CD itself applied, and has since left Git, is rightly pruned.
        if not any("argocd" in entry.get("manager", "") for entry in entries):
            _report(exam, kind, meta, key, applications)

    await for_each(suspects, confirm)


async def _argo_settings(exam: Examination) -> dict[str, str]:
    """Without them, the labels and the Applications are evidence enough."""
    found = [meta for meta in exam.scan.of("ConfigMap") if meta.name == "argocd-cm"]
    if len(found) != 1:
        return {}
    with suppress(ClusterError):
        kind = exam.scan.catalog.kinds["ConfigMap"]
        settings = await exam.reader.get(kind, found[0].namespace, found[0].name, full=True)
        return dig(settings.body if settings else None, "data") or {}
    return {}


async def _applications(exam: Examination) -> list[Object]:
    kind = exam.scan.catalog.kinds.get(APPLICATION)
    if kind is None or APPLICATION in exam.scan.failures:
        return []
    try:
        return await exam.reader.bodies(kind)
    except ClusterError as error:
        exam.could_not(f"list {APPLICATION} in all namespaces", error, APPLICATION)
        return []


def _extraneous(applications: list[Object]) -> set[Identity]:
    """The objects that they would prune."""
    extraneous: set[Identity] = set()
    for application in applications:
        resources = dig(application.body, "status", "resources")
        for each in resources if isinstance(resources, list) else ():
            if dig(each, "requiresPruning"):
                group, name, namespace, called = (
                    str(each.get(key, "")) for key in ("group", "kind", "namespace", "name")
                )
                extraneous.add((group, name, namespace, called))
    return extraneous


def _annotated_instances(exam: Examination) -> set[str]:
    ids = (meta.annotations.get(ARGO_TRACKING_ID) for _, meta in exam.scan if meta.annotations)
    return {tracking_id.partition(":")[0] for tracking_id in ids if tracking_id}


def _made_by_arc(kind: Kind, meta: Meta) -> bool:
    """A listener, or its Role or RoleBinding. What ARC's chart renders has neither mark."""
    is_listener = kind.id == "AutoscalingListener.actions.github.com"
    return is_listener or "auto-scaling-listener-name" in (meta.labels or {})


def _report(
    exam: Examination, kind: Kind, meta: Meta, key: str, applications: list[Object]
) -> None:
    message = (
        f"It has the label {key}={(meta.labels or {})[key]} and no ownerReference, but an operator "
        "made it and copied the label. Argo CD takes it for an object that has left Git, and "
        "prunes it."
    )
    fix = fixes.change(exam.shell.on("label", kind, meta, f"{key}-"))
    if not _made_by_arc(kind, meta):
        message += (
            " The fix takes the label off. To keep it off, stop the operator from copying it, "
            "or set Argo CD's application.resourceTrackingMethod to annotation."
        )
    elif setting := _exclusion(exam, key, applications):
        message += (
            f" The fix adds the label to {_EXCLUDED} in the Application of ARC's controller "
            "chart, and takes it off this object. If that Application is in Git, add it there too."
        )
        fix = fixes.in_turn([setting, fix])
    else:
        message += (
            f" The fix takes the label off. To keep it off, add it to {_EXCLUDED} in the values "
            "of ARC's controller chart."
        )
    exam.report("error", "copied-tracking-label", kind, meta, message, fix)


def _exclusion(exam: Examination, key: str, applications: list[Object]) -> Fix | None:
    """A patch of the controller's Application, if it is here and has no such list to overwrite."""
    names = {
        labels[key]
        for meta in exam.scan.of("Deployment.apps")
        if key in (labels := meta.labels or {})
        and labels.get("app.kubernetes.io/part-of") == "gha-rs-controller"
    }
    found = [each for each in applications if names & _instance_names(each.metadata)]
    source = dig(found[0].body, "spec", "source") if len(found) == 1 else None
    helm = (source.get("helm") or {}) if isinstance(source, dict) else None
    if not isinstance(helm, dict) or helm.get("valueFiles") or _EXCLUDED.split(".")[1] in str(helm):
        return None
    # The other values stay out of the patch, as they may hold a token.
    parameter = {"name": f"{_EXCLUDED}[0]", "value": key}
    additions: list[tuple[object, str, object]] = [
        (helm.get("parameters"), "helm/parameters/-", parameter),
        (helm, "helm/parameters", [parameter]),
        (True, "helm", {"parameters": [parameter]}),
    ]
    path, value = next((path, value) for exists, path, value in additions if exists)
    addition = {"op": "add", "path": f"/spec/source/{path}", "value": value}
    patch = exam.shell.patch(exam.scan.catalog.kinds[APPLICATION], found[0].metadata, addition)
    return fixes.change(patch)


def _instance_names(application: Meta) -> set[str]:
    return {application.name, f"{application.namespace}_{application.name}"}
