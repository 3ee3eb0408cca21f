"""The kinds that a cluster of files serves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gcd.core.model import keys, kinds
from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.objects import dig, kind_id
from gcd.core.reading.links import plain_links
from gcd.inspect.config.offline_catalog import guessed_kind, offline_catalog
from gcd.inspect.manifests.errors import ManifestError
from gcd.inspect.manifests.reading import Manifest
from gcd.policy.known_kinds import near_miss
from gcd.policy.schema import Config

_KNOWN = offline_catalog([])[0]


def served_kinds(
    manifests: Sequence[Manifest], config: Config | None
) -> tuple[Catalog, list[Kind]]:
    """The catalog, and the kinds in it whose scope is a guess.

    It has the built-in kinds and those of the files' CRDs and objects. It also has each kind that
    a policy or a link names, or no test could leave out its only owner. But CRDs that were dumped
    from a server are taken to be all that it has.
    """
    crds = [each for each in manifests if each.kind_id == kinds.CRD]
    served = {k.id: replace(k, version="v1") for k in _KNOWN.kinds.values() if k.built_in}
    served |= {kind.id: kind for kind in map(_defined_by, crds)}
    guessed: list[Kind] = []

    in_namespaces = {each.kind_id for each in manifests if "namespace" in each.metadata}
    for name, first in {each.kind_id: each for each in reversed(manifests)}.items():
        if name not in served:
            _refuse_slip(first, Catalog(served.values()))
            guess = replace(guessed_kind(name), namespaced=name in in_namespaces)
            served[name] = _KNOWN.kinds.get(name, guess)
            guessed += [guess] * (name not in _KNOWN.kinds)
        served[name] = replace(served[name], version=first.body["apiVersion"].rpartition("/")[2])

    catalog = Catalog(served.values())
    if any("uid" in crd.metadata for crd in crds):
        return catalog, guessed
    named = {*_named_by_links(manifests), *(_named_by(config) if config else ())}
    # `Tenant.example.com` comes first, and then `Tenant` and `tenants` mean it too.
    for spelling in sorted(named, key=lambda text: ("." not in text, text)):
        if not catalog.candidates(spelling):
            known = _KNOWN.resolve(spelling)
            # With no objects, the scope that suits a link from anywhere is the cluster's.
            kind = replace(known or replace(guessed_kind(spelling), namespaced=False), version="v1")
            if not kind.built_in:
                catalog = Catalog([*catalog.kinds.values(), kind])
                guessed += [kind] * (known is None)
    return catalog, guessed


def _defined_by(crd: Manifest) -> Kind:
    def text(*path: str) -> str:
        value = dig(crd.body, "spec", *path)
        if not (isinstance(value, str) and value):
            raise ManifestError(crd.place, f"a CRD needs spec.{'.'.join(path)}")
        return value

    group, name, plural = text("group"), text("names", "kind"), text("names", "plural")
    if text("scope") not in ("Namespaced", "Cluster"):
        raise ManifestError(crd.place, "a CRD's spec.scope is Namespaced or Cluster")
    if crd.metadata.get("name") != f"{plural}.{group}":
        raise ManifestError(crd.place, f"this CRD's name must be {plural}.{group}")
    versions, names = crd.body["spec"].get("versions"), crd.body["spec"]["names"]
    version = dig(versions[0], "name") if isinstance(versions, list) and versions else None
    short = names["shortNames"] if isinstance(names.get("shortNames"), list) else []
    aliases = tuple(word for word in (names.get("singular"), *short) if isinstance(word, str))
    namespaced = text("scope") == "Namespaced"
    return Kind(group, str(version or "v1"), name, plural, namespaced, aliases=aliases)


def _refuse_slip(manifest: Manifest, catalog: Catalog) -> None:
    """Refuse a misspelt kind, which would pass for a new one that no policy covers."""
    spelling, name = manifest.kind_id, manifest.body["kind"]
    if spelling in _KNOWN.kinds or spelling == "ComponentStatus":
        return
    meant = catalog.resolve(spelling) or catalog.resolve(near_miss(spelling) or "")
    if "resourceVersion" in manifest.metadata and not catalog.resolve(spelling) and "." in spelling:
        return  # a newer server may have a kind whose name is close to an older one's
    if meant:
        hint = f"; did you mean {meant.name} in {meant.api_version}?"
    elif "." not in spelling:
        hint = "; a custom kind's apiVersion has its group, as in example.com/v1"
    else:
        return
    raise ManifestError(manifest.place, f"{manifest.body['apiVersion']} has no kind {name}{hint}")


def _named_by(config: Config) -> Iterator[str]:
    """A kind under `ifServed` is left out, as the policy is meant to work without it."""
    for policy in config.policies:
        links = [link for link in plain_links(policy) if not link.if_served]
        yield from (link.kind for link in links if isinstance(link.kind, str))
        yield from (each.kind for each in policy.dependents if not each.if_served)
        yield from policy.owner_kinds or ()
        yield from (finalizer.controller.kind for finalizer in policy.finalizers)
        yield from (use.user for use in policy.uses if not use.if_served)
        yield from (use.kind for use in policy.uses)


def _named_by_links(manifests: Sequence[Manifest]) -> Iterator[str]:
    for metadata in (each.metadata for each in manifests):
        yield from (
            kind_id(x["apiVersion"], x["kind"]) for x in metadata.get("ownerReferences", ())
        )
        for field in ("labels", "annotations"):
            yield from filter(None, [dig(metadata, field, keys.OWNER_KIND)])
