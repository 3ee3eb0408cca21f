"""A model of what Kubernetes deletes after an object: its children, contents and volume."""

from collections.abc import Container, Iterator

from gcd.core.index.owners import Index
from gcd.core.model import kinds
from gcd.core.model.catalog import Catalog
from gcd.core.model.entry import ANY_UID, Entry
from gcd.core.model.objects import OwnerReference
from gcd.core.model.refs import Ref
from gcd.core.references.needs import Target

_OPENSHIFT_ACCOUNTS = ("builder", "default", "deployer")
_NAMESPACE_DEFAULTS = {
    *((kinds.SERVICE_ACCOUNT, name) for name in _OPENSHIFT_ACCOUNTS),
    *((kinds.CONFIG_MAP, name) for name in ("kube-root-ca.crt", "openshift-service-ca.crt")),
    *(
        (kinds.ROLE_BINDING, f"system:{name}")
        for name in ("deployers", "image-builders", "image-pullers")
    ),
}
_REMADE = {kinds.POD, kinds.REPLICA_SET, kinds.CONTROLLER_REVISION, kinds.ENDPOINT_SLICE}


def fallout(root: Entry, index: Index, catalog: Catalog, *, sure: bool = False) -> dict[Ref, Entry]:
    """Everything that may go with `root`, parents first. With `sure`, only what must."""
    doomed, stack = {root.ref: root}, [root]
    while stack:
        for entry in _followers(stack.pop(), doomed, index, catalog, sure):
            if entry.ref not in doomed:
                doomed[entry.ref] = entry
                stack.append(entry)
    del doomed[root.ref]
    return doomed


def may_have_fallout(entry: Entry, index: Index) -> bool:
    return entry.uid in index.children or entry.ref.kind in _HOLDERS


def children(parent: Entry, index: Index) -> Iterator[Entry]:
    """The objects whose ownerReferences name it, where that can have an effect."""
    for ref in index.children.get(parent.uid, ()):
        if ref.namespace or not parent.ref.namespace:
            yield index.objects[ref.kind][ref]


def parents(child: Entry, index: Index) -> Iterator[Entry]:
    """The objects in its ownerReferences that are there."""
    for reference in child.traits.references:
        for namespace in dict.fromkeys((child.ref.namespace, "")):
            found = index.get(Ref(reference.kind_id, namespace, reference.name))
            if found is not None and reference.uid in (found.uid, ANY_UID):
                yield found


def contents(holder: Entry, index: Index, catalog: Catalog) -> list[Entry]:
    """A Namespace's objects, or a CRD's instances."""
    if holder.ref.kind == kinds.NAMESPACE:
        return [index.objects[ref.kind][ref] for ref in index.inside.get(holder.ref.name, ())]
    kind = catalog.by_resource.get(holder.ref.name) if holder.ref.kind == kinds.CRD else None
    return list(index.objects.get(kind.id, {}).values()) if kind else []


def is_namespace_default(entry: Entry, index: Index) -> bool:
    """Whether Kubernetes or OpenShift puts it into every Namespace."""
    ref = entry.ref
    if ref.kind == kinds.SECRET:
        account, sort, _ = [*ref.name.split("-"), "", ""][:3]
        generated = sort in ("dockercfg", "token") and entry.traits.account == account
        return generated and account in _OPENSHIFT_ACCOUNTS and _is_openshift(ref, index)
    if (ref.kind, ref.name) not in _NAMESPACE_DEFAULTS:
        return False
    # Anywhere else, an account named `builder` is somebody's own.
    return ref.kind != kinds.SERVICE_ACCOUNT or ref.name == "default" or _is_openshift(ref, index)


def is_remade(entry: Entry, index: Index) -> bool:
    """Whether a controller would make it again, once what it went with is restored."""
    controllers = [each.kind_id for each in _references(entry) if each.controller]
    if entry.ref.kind == kinds.VOLUME:
        return not entry.traits.references  # its disk goes too, and a provisioner makes another
    if entry.ref.kind == kinds.JOB:
        return kinds.CRON_JOB in controllers
    if entry.ref.kind in _REMADE:
        # Only workloads, Services and operators make such things; a ConfigMap makes none.
        return any(kind in _MAKERS or "." in kind for kind in controllers)
    return is_namespace_default(entry, index)


_HOLDERS = (kinds.NAMESPACE, kinds.CRD, kinds.SERVICE, kinds.CLAIM)
_MAKERS = kinds.WORKLOADS - {kinds.POD} | {kinds.SERVICE, kinds.ENDPOINTS}


def _is_openshift(ref: Ref, index: Index) -> bool:
    return index.get(Ref(kinds.ROLE_BINDING, ref.namespace, "system:image-pullers")) is not None


def _references(entry: Entry) -> list[OwnerReference]:
    """Those that the built-in collector sees, without gcd's own from Endpoints to a Service."""
    return [each for each in entry.traits.references if each.uid != ANY_UID]


def _followers(
    parent: Entry, doomed: Container[Ref], index: Index, catalog: Catalog, sure: bool
) -> Iterator[Entry]:
    yield from contents(parent, index, catalog)
    ref = parent.ref
    if ref.kind == kinds.SERVICE:
        yield from index.find(Ref(kinds.ENDPOINTS, ref.namespace, ref.name))
    if ref.kind == kinds.CLAIM:
        yield from (each for each in volumes(parent, index) if each.traits.freed_with == parent.uid)
    for child in children(parent, index):
        uids = {each.uid for each in _references(child)}
        owners = [each for each in parents(child, index) if each.uid in uids]
        others = [each for each in owners if each.ref not in doomed]
        if sure:
            yield from [child] * (not others and len(owners) == len(uids))
        elif not any(_surely_stays(owner, index) for owner in others):
            yield child


def volumes(claim: Entry, index: Index) -> Iterator[Entry]:
    """The PersistentVolume that a claim names, if it is there."""
    for key in (need.key for bundle in claim.needs for need in bundle):
        if isinstance(key, Target) and key.kind == kinds.VOLUME:
            yield from index.find(Ref(kinds.VOLUME, "", key.name))


def _surely_stays(owner: Entry, index: Index) -> bool:
    """An owner that is garbage, or has owners of its own, could go in the same batch."""
    if owner.terminating or owner.terms or owner.traits.references:
        return False
    if not index.is_ready(owner.ref.kind):
        return False
    return owner.linkage is None or index.is_owned(owner)
