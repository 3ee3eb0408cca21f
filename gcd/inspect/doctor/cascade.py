"""A scan as an index, so that the doctor asks the same model of cascades as the daemon."""

from collections.abc import Mapping

from msgspec.structs import replace

from gcd.core.index import cascade
from gcd.core.index.owners import Index
from gcd.core.model.entry import Entry, Traits, deletion_time
from gcd.core.model.refs import Ref
from gcd.inspect.doctor.owners import Owners, flaw
from gcd.inspect.doctor.scan import Scan


def index_of(scan: Scan, owners: Owners) -> Index:
    """Every scanned object, without the ownerReferences that the built-in collector would drop."""
    index = Index()
    for kind, meta in scan:
        references = tuple(
            owner.reference
            for owner in owners.of(meta)
            if owner.state != "gone" and flaw(kind, meta, owner) != "cross-namespace-owner"
        )
        entry = Entry(Ref(kind.id, meta.namespace, meta.name), meta.uid, meta.resource_version)
        if references or meta.deletion_timestamp:
            entry.traits = Traits(references=references, deleted_at=deletion_time(meta))
        index.put(entry, 0.0)
    return index


def add_storage(index: Index, whole: Entry) -> None:
    """Note what only the body of a claim or a volume says: which one goes with which."""
    if (entry := index.get(whole.ref)) and entry.uid == whole.uid:
        traits = replace(entry.traits, freed_with=whole.traits.freed_with)
        index.put(replace(entry, traits=traits, needs=whole.needs), 0.0)


def remove(index: Index, gone: Mapping[Ref, Entry]) -> None:
    """Take objects out, and the references to them, as the built-in collector does."""
    for ref in gone:
        index.remove(ref, 0.0)
    for parent in gone.values():
        for child in list(cascade.children(parent, index)):
            left = tuple(each for each in child.traits.references if each.uid != parent.uid)
            index.put(replace(child, traits=replace(child.traits, references=left)), 0.0)
