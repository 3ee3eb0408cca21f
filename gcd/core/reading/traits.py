"""Reading what few objects have, whichever policy covers them: opt-outs, marks, holds, owners."""

from collections.abc import Mapping
from functools import lru_cache
from sys import intern

from msgspec.structs import replace

from gcd.core.model import keys, kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.data_hold import Binding, read_data_hold
from gcd.core.model.entry import (
    ANY_UID,
    PLAIN,
    PROTECTED,
    Manager,
    Queue,
    Traits,
    deletion_time,
)
from gcd.core.model.marks import read_hold, read_mark
from gcd.core.model.objects import (
    Body,
    Object,
    OwnerReference,
    dig,
    has_condition,
)
from gcd.core.model.refs import Ref, Selection
from gcd.core.model.stamps import NO_STAMPS, PROOFS, read_stamps
from gcd.core.model.text import printable
from gcd.core.reading.gitops import manager_of
from gcd.core.reading.links import match_selector
from gcd.core.references.rows import ANY_KIND, text
from gcd.core.rules import Interest, Rules, controller_key
from gcd.policy.duration import NEVER

_NOTABLE = keys.OPT_OUT_KEYS | {
    *(keys.ORPHANED_SINCE, keys.ORPHANED_PROOF, keys.VELERO_RESTORE),
    *(keys.BOOTSTRAP, keys.ACCOUNT_NAME, keys.OPENSHIFT_ACCOUNT, keys.KEEP_UNTIL, *PROOFS),
}
_NONE: Mapping[str, str] = {}


class TraitReader:
    """Reads the objects of one kind."""

    def __init__(self, rules: Rules, kind: Kind, interest: Interest) -> None:
        self.kind = kind
        self._rules = rules
        self._instance = rules.config.instance
        self._controllers = interest.controllers
        self.shapes = sorted(rules.shapes.get(kind.id, set()) | rules.shapes.get(ANY_KIND, set()))
        self._queue = kind.id in kinds.QUEUES
        self._always_notable = bool(self._queue or self.shapes or self._controllers)
        self._always_notable |= kind.id in (kinds.NAMESPACE, kinds.ENDPOINTS, kinds.ENDPOINT_SLICE)
        self._always_notable |= kind.id == kinds.VOLUME
        self._workload = kind.id in kinds.WORKLOADS

    def read(self, ref: Ref, obj: Object, now: float) -> Traits:
        meta = obj.metadata
        labels, annotations = meta.labels or _NONE, meta.annotations or _NONE
        manager = manager_of(ref, labels, annotations) if self._rules.has_terms else None
        if (
            self._always_notable
            or meta.finalizers
            or meta.deletion_timestamp
            or not (_NOTABLE.isdisjoint(labels) and _NOTABLE.isdisjoint(annotations))
            or meta.name == self._instance.name
            or labels.get(keys.APP_NAME) == "gcd"
        ):
            return self._all(ref, obj, manager, now)
        if meta.owner_references or self._workload or manager:
            return _only(
                meta.owner_references or (), self._workload and _is_ready(obj.body), manager
            )
        return PLAIN

    def _all(self, ref: Ref, obj: Object, manager: Manager | None, now: float) -> Traits:
        meta = obj.metadata
        labels, annotations = meta.labels or _NONE, meta.annotations or _NONE
        keep, mark, stamps, kept_until = "", None, NO_STAMPS, 0.0
        if not (_NOTABLE.isdisjoint(labels) and _NOTABLE.isdisjoint(annotations)):
            keep = keys.opt_out(labels, annotations)
            mark = read_mark(annotations, self._instance.name)
            stamps = read_stamps(annotations, self._instance.name, meta.uid)
            kept_until = keys.kept_until(labels, annotations)
        queue = None
        if self._queue:
            hold = read_hold(annotations, self._instance.name)
            queue = Queue(dig(obj.body, "spec", "stopPolicy"), hold)
        references = meta.owner_references or ()
        if service := _service_of(ref, labels):
            # They get their Service's labels, and may have no reference to it.
            references += (OwnerReference("v1", "Service", service, ANY_UID, controller=True),)
        traits = Traits(
            keep=PROTECTED if self._protected(ref, labels) else keep,
            deleted_at=deletion_time(meta),
            finalizers=meta.finalizers or (),
            references=references,
            mark=mark,
            restored=keys.VELERO_RESTORE in labels,
            matches=self._matches(ref, labels) if self.shapes else (),
            controllers=self._controller_keys(ref, labels) if self._controllers else (),
            ready=self._workload and _is_ready(obj.body),
            freed_with=_claim_that_frees(obj.body) if ref.kind == kinds.VOLUME else "",
            account=annotations.get(keys.ACCOUNT_NAME)
            or annotations.get(keys.OPENSHIFT_ACCOUNT, ""),
            queue=queue,
            stamps=stamps,
            manager=manager,
            binding=self._binding(obj) if ref.kind == kinds.VOLUME else None,
            receiver=annotations.get(keys.NOTIFY, "")[:63] if ref.kind == kinds.NAMESPACE else "",
            needs_care=bool(mark or queue or keep == keys.UNTIL_OWNER or stamps is not NO_STAMPS),
        )
        if traits.binding and traits.binding.hold:
            traits = replace(traits, freed_with=traits.binding.claim_uid)  # only later
        if now < kept_until and traits.keep in ("", keys.UNTIL_OWNER):
            unreadable = _keep_until_values(labels, annotations) if kept_until == NEVER else ""
            traits = replace(
                traits,
                keep=keys.KEEP_UNTIL,
                keep_until=kept_until,
                keep_after=keep,
                keep_fault=unreadable,
            )
        return PLAIN if traits == PLAIN else traits

    def _binding(self, volume: Object) -> Binding | None:
        meta, spec = volume.metadata, dig(volume.body, "spec")
        hold = read_data_hold(meta.annotations or _NONE, meta.uid)
        if hold is None and not (self._rules.data_keepers or self._rules.hands_back_volumes):
            return None
        return Binding(
            intern(text(spec, "persistentVolumeReclaimPolicy")),
            intern(text(volume.body, "status", "phase")),
            Ref(kinds.CLAIM, text(spec, "claimRef", "namespace"), text(spec, "claimRef", "name")),
            text(spec, "claimRef", "uid"),
            hold,
            intern(text(spec, "capacity", "storage")),
            intern(text(spec, "csi", "driver")),
        )

    def _protected(self, ref: Ref, labels: Mapping[str, str]) -> bool:
        if labels.get(keys.APP_NAME) == "gcd" or keys.BOOTSTRAP in labels:
            return True
        home = self._instance.namespace
        if ref.kind == kinds.NAMESPACE:
            return ref.name in kinds.SYSTEM_NAMESPACES or ref.name in ("default", home)
        own_kind = ref.kind in (kinds.CONFIG_MAP, kinds.LEASE)
        return own_kind and ref.namespace == home and ref.name == self._instance.name

    def _matches(self, ref: Ref, labels: Mapping[str, str]) -> tuple[Selection, ...]:
        return tuple(
            Selection(ref.kind, namespace, match_selector({key: labels[key] for key in shape}))
            for shape in self.shapes
            if all(key in labels for key in shape)
            for namespace in dict.fromkeys((ref.namespace, ""))
        )

    def _controller_keys(self, ref: Ref, labels: Mapping[str, str]) -> tuple[str, ...]:
        return tuple(
            controller_key(controller, self.kind, ref.namespace)
            for controller in self._controllers
            if (controller.namespace in (None, ref.namespace) or not self.kind.namespaced)
            and controller.name in (None, ref.name)
            and (controller.match_labels or {}).items() <= labels.items()
        )


@lru_cache(maxsize=1024)
def _only(references: tuple[OwnerReference, ...], ready: bool, manager: Manager | None) -> Traits:
    """The traits of an object with nothing else to note. Siblings share one copy."""
    traits = Traits(references=tuple(map(_compact, references)), ready=ready, manager=manager)
    return traits if references or ready or manager else PLAIN


def _compact(reference: OwnerReference) -> OwnerReference:
    return replace(
        reference, api_version=intern(reference.api_version), kind=intern(reference.kind)
    )


def _keep_until_values(*carriers: Mapping[str, str]) -> str:
    values = (each[keys.KEEP_UNTIL] for each in carriers if keys.KEEP_UNTIL in each)
    return " or ".join(f"'{printable(value, 40)}'" for value in values)


def _is_ready(workload: Body | None) -> bool:
    counts = (dig(workload, "status", key) for key in ("readyReplicas", "numberReady", "ready"))
    return any(counts) or has_condition(workload, "Ready")


def _claim_that_frees(volume: Body | None) -> str:
    deleted = dig(volume, "spec", "persistentVolumeReclaimPolicy") == "Delete"
    return text(volume, "spec", "claimRef", "uid") if deleted else ""


def _service_of(ref: Ref, labels: Mapping[str, str]) -> str:
    if ref.kind == kinds.ENDPOINT_SLICE:
        return labels.get(keys.SERVICE_NAME, "")
    return ref.name if ref.kind == kinds.ENDPOINTS else ""
