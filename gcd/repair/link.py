"""Putting gcd's link on an object."""

from functools import partial

from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Meta, Object
from gcd.core.model.refs import Ref
from gcd.inspect.doctor.reader import Reader
from gcd.inspect.link_labels import Changes, conditional_patch
from gcd.ports.cluster import ClusterError
from gcd.repair.link_rules import LinkedElsewhereError, changes_for

_ATTEMPTS = 3


async def read_object(reader: Reader, kind: Kind, ref: Ref, *, full: bool = False) -> Object:
    found = await reader.get(kind, ref.namespace, ref.name, full=full)
    if found is None:
        raise ClusterError(f"{ref} does not exist")
    return found


async def write_link(
    reader: Reader,
    kind: Kind,
    subject: Ref,
    owner: Ref,
    owner_meta: Meta,
    pin: bool,
    overwrite: bool,
    dry_run: bool,
) -> tuple[Object, Changes]:
    """Return the object as it was, and what was or would be changed."""
    first_uid = ""
    for _ in range(_ATTEMPTS):
        found = await read_object(reader, kind, subject, full=True)
        meta = found.metadata
        if meta.uid != (first_uid := first_uid or meta.uid):
            raise ClusterError(f"{subject} was replaced meanwhile, and was not linked")
        try:
            changes = changes_for(meta, owner, owner_meta.uid, pin=pin, overwrite=overwrite)
        except LinkedElsewhereError as error:
            raise ClusterError(f"{subject} {error}; --overwrite replaces that") from None
        if changes and not dry_run:
            patch = conditional_patch(meta, changes)
            try:
                await reader.call(
                    partial(reader.cluster.patch, kind, subject.namespace, subject.name, patch)
                )
            except ClusterError as error:
                if error.status != 409:
                    raise
                continue
        return found, changes
    raise ClusterError(f"{subject} keeps changing, and was not linked; try again")
