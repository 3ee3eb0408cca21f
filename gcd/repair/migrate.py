"""Writing a planned migration."""

from dataclasses import replace
from functools import partial

from gcd.core.model.catalog import Catalog
from gcd.inspect.doctor.migration import Migration, changes_for, owners_of_one, plan_migration
from gcd.inspect.doctor.reader import Reader
from gcd.inspect.link_labels import conditional_patch
from gcd.ports.cluster import ClusterError

_ATTEMPTS = 3


async def apply_migration(reader: Reader, catalog: Catalog, shown: Migration) -> Migration:
    """Judge the object and its owner afresh, and write only the change that was shown."""
    kind, meta = shown.kind, shown.meta
    problem = ""
    try:
        for _ in range(_ATTEMPTS):
            found = await reader.get(kind, meta.namespace, meta.name)
            if found is None or found.metadata.uid != meta.uid:
                return _skipped_as_changed(shown)
            fresh = found.metadata
            if not fresh.owner_references and not changes_for(fresh, shown.owner):
                return replace(shown, outcome="migrated")  # the patch's answer was lost
            owners = await owners_of_one(reader, catalog, kind, fresh)
            now = plan_migration(kind, fresh, owners.of(fresh), pod_owners=True)
            if now and now.outcome == "skipped":
                return now
            if not now or (now.owner.ref, now.changes) != (shown.owner.ref, shown.changes):
                return _skipped_as_changed(shown)
            patch = conditional_patch(fresh, now.changes, drop_references=True)
            try:
                await reader.call(
                    partial(reader.cluster.patch, kind, meta.namespace, meta.name, patch)
                )
                return replace(shown, outcome="migrated")
            except ClusterError as error:
                if error.status != 409:
                    raise
                problem = str(error)
    except ClusterError as error:
        problem = str(error)
    return replace(shown, outcome="failed", reason="not-written", message=problem)


def _skipped_as_changed(shown: Migration) -> Migration:
    message = "it changed after it was read; run migrate again"
    return replace(shown, outcome="skipped", reason="changed", message=message)
