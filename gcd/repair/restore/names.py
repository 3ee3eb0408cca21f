"""What a deleted object's body says about itself and about other objects."""

import json
import re

from gcd.core.model import keys, kinds
from gcd.core.model.objects import Body, dig, kind_id
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Owner, Ref
from gcd.core.references.needs import ANY_NAME, ANY_NAMESPACE, Relation, Target
from gcd.core.references.table import BUILT_IN_ROWS
from gcd.ports.journal import Record

_UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WORD = re.compile(r"[A-Za-z0-9.-]+")
_ORDINAL = re.compile(r"(.+-)[0-9]+")
_IN_EVERY_NAMESPACE = {(kinds.SERVICE_ACCOUNT, "default"), (kinds.CONFIG_MAP, "kube-root-ca.crt")}
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def kind_of(body: Body) -> str:
    return kind_id(body.get("apiVersion", ""), body.get("kind", ""))


def ref_of(body: Body) -> Ref:
    metadata = body.get("metadata") or {}
    return Ref(kind_of(body), metadata.get("namespace", ""), metadata.get("name", ""))


def is_provided(ref: Ref) -> bool:
    """Whether Kubernetes makes it in every Namespace."""
    return (ref.kind, ref.name) in _IN_EVERY_NAMESPACE


def controller_of(body: Body) -> Body | None:
    references = dig(body, "metadata", "ownerReferences") or ()
    return next((reference for reference in references if reference.get("controller")), None)


def is_timed(record: Record) -> bool:
    """Whether it had expired or was unused, or went with such an object. Those have no owner."""
    if record.went_with:
        return record.owner is None
    return record.reason in (Reason.EXPIRED, Reason.UNUSED)


def is_scratch(claim: Body) -> bool:
    """Whether it is the claim of an ephemeral volume, made to go with its Pod."""
    return bool(dig(controller_of(claim), "kind") == kinds.POD)


def claim_stems(body: Body) -> list[Ref]:
    """Of a StatefulSet: the names of the claims that it makes, without their ordinals."""
    own = ref_of(body)
    templates = dig(body, "spec", "volumeClaimTemplates") if own.kind == kinds.STATEFUL_SET else ()
    names = (f"{dig(each, 'metadata', 'name')}-{own.name}-" for each in templates or ())
    return [Ref(kinds.CLAIM, own.namespace, name) for name in names]


def stem_of(claim: Ref) -> Ref | None:
    """A claim's name without its ordinal, if it has one."""
    found = _ORDINAL.fullmatch(claim.name)
    return Ref(claim.kind, claim.namespace, found[1]) if found else None


def named_by(body: Body) -> list[Ref]:
    """The objects that its fields name, by the table of references."""
    own = ref_of(body)
    needs = [need for row in BUILT_IN_ROWS if row.user == own.kind for need in row.read(body, own)]
    named = {
        Ref(target.kind, target.namespace, target.name)
        for target in (need.key for need in needs)
        if isinstance(target, Target) and target.relation is Relation.NAMES
        if target.name != ANY_NAME and target.namespace != ANY_NAMESPACE
    }
    return sorted(named)


def uids_named(body: Body) -> set[str]:
    """The UIDs that a link might pin. A restore has no policy to say which one it does."""
    marks = _marks(body)
    pinned = {each[keys.OWNER_UID] for each in marks if keys.OWNER_UID in each}
    return pinned or set(_UID.findall(json.dumps([*marks, body | {"metadata": None}])))


def may_be_linked(body: Body, owner: Owner | None) -> bool:
    """Whether it has gcd's own link, or a label or annotation that names this owner."""
    marks = {key: value for each in _marks(body) for key, value in each.items()}
    marks.pop(_LAST_APPLIED, None)
    if keys.OWNER_NAME in marks or keys.OWNER_UID in marks:
        return True
    if owner is None:
        return False
    names = [owner.parts[2]] if owner.parts[2] else re.findall(r"=([^=,]+)", owner.parts[3])
    words = set(_WORD.findall(" ".join(marks.values())))
    return any(words.issuperset(_WORD.findall(name)) for name in names)


def _marks(body: Body) -> list[dict[str, str]]:
    return [dig(body, "metadata", key) or {} for key in ("labels", "annotations")]
