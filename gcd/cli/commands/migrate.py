"""gcd migrate"""

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gcd.cli.arguments.options import Format, Namespace, Output, Timeout
from gcd.cli.arguments.values import checked_namespace, parse_target, seconds
from gcd.cli.errors import FAILED
from gcd.cli.event_loop import run_async
from gcd.cli.gather.link_coverage import Coverage
from gcd.cli.render.output import print_document, warn
from gcd.cli.render.progress import progress
from gcd.core.model.catalog import Catalog
from gcd.core.model.objects import Object
from gcd.core.model.text import plural, printable
from gcd.inspect.link_labels import diff_lines, with_changes
from gcd.inspect.shell import Shell
from gcd.ports.cluster import ClusterError

if TYPE_CHECKING:
    from gcd.inspect.doctor.migration import Migration
    from gcd.inspect.doctor.owners import Owners
    from gcd.inspect.doctor.reader import Reader


def migrate(
    shell: Shell,
    target: Annotated[
        str | None, typer.Argument(help="KIND/NAME or KIND/NAMESPACE/NAME. By default, all.")
    ] = None,
    namespace: Namespace = None,
    apply: Annotated[bool, typer.Option("--apply", help="Write the changes.")] = False,
    include_pod_owners: Annotated[
        bool,
        typer.Option(
            "--include-pod-owners",
            help="Also link to Pods and ReplicaSets, which rollouts replace.",
        ),
    ] = False,
    output: Output = Format.TABLE,
    timeout: Timeout = "30s",
) -> None:
    """Turn impossible or dangerous ownerReferences into gcd's labels. Shows a diff."""
    from gcd.inspect.doctor.migration import plan_migrations
    from gcd.inspect.doctor.reader import Reader
    from gcd.repair.migrate import apply_migration

    scope = checked_namespace(namespace)
    patience = seconds("--timeout", timeout, positive=True)
    coverage = Coverage(shell.config)

    async def run() -> "list[Migration]":
        async with shell.connect() as cluster:
            reader = Reader(cluster, patience)
            catalog, owners = await _read(reader, target, scope)
            results = []
            for migration in plan_migrations(owners, pod_owners=include_pod_owners):
                if apply and migration.outcome == "planned":
                    migration = await apply_migration(reader, catalog, migration)
                if output is Format.TABLE:
                    _print_migration(migration)  # at once, in case the run is interrupted
                results.append(migration)
            await _warn(reader, catalog, coverage, results)
            return results

    migrations = run_async(run())
    if output is Format.TABLE:
        print(_summary(migrations))
    else:
        print_document({"items": [_document(each) for each in migrations]}, output)
    if any(each.outcome == "failed" for each in migrations):
        raise typer.Exit(FAILED)


async def _read(reader: "Reader", target: str | None, namespace: str) -> "tuple[Catalog, Owners]":
    from gcd.inspect.doctor.migration import owners_of_one
    from gcd.inspect.doctor.owners import Owners
    from gcd.inspect.doctor.scan import scan_cluster
    from gcd.repair.link import read_object

    gaps: list[str] = []
    if target is None:
        with progress() as show:
            scan = await scan_cluster(reader, namespace, show)
            catalog, owners = scan.catalog, await Owners.find(reader, scan)
        gaps = [reason for reason, _ in scan.gaps()]
        unread = {k: error for k, error in owners.unread.items() if k not in scan.failures}
    else:
        catalog = await reader.call(reader.cluster.discover)
        kind, ref = parse_target(target, catalog, namespace or reader.cluster.namespace)
        found = await read_object(reader, kind, ref)
        owners = await owners_of_one(reader, catalog, kind, found.metadata)
        unread = owners.unread
    gaps += [f"could not look for owners of kind {k}: {error}" for k, error in unread.items()]
    for gap in gaps:
        warn(f"some references were not examined: {gap}")
    return catalog, owners


async def _warn(
    reader: "Reader", catalog: Catalog, coverage: Coverage, migrations: "list[Migration]"
) -> None:
    from gcd.inspect.doctor.migration import ROLLED_OUT_KINDS

    linked = []
    for each in migrations:
        if each.outcome not in ("planned", "migrated"):
            continue
        if each.owner.reference.kind_id in ROLLED_OUT_KINDS:
            warn(f"a rollout replaces {each.owner.ref}, and gcd will then collect {each.subject}")
        if coverage.path is None:
            linked.append((each.kind, Object(each.meta)))
            continue
        try:
            if whole := await reader.get(each.kind, each.meta.namespace, each.meta.name, full=True):
                linked.append((each.kind, with_changes(whole, each.changes)))
        except ClusterError as error:
            warn(f"could not check that a policy covers {each.subject}: {error}")
    if linked:
        warn(
            "an operator may put its reference back; run gcd doctor again later, "
            "and if it did, change the operator"
        )
        coverage.warn_of_gaps(catalog, linked)


def _diff(migration: "Migration") -> list[str]:
    if migration.outcome == "skipped":
        return []
    reference = migration.owner.reference
    removed = f"- ownerReference {reference.kind}/{reference.name} (uid {reference.uid})"
    return [removed, *diff_lines(migration.meta, migration.changes)]


def _print_migration(migration: "Migration") -> None:
    why = f": {migration.message}" if migration.message else ""
    print(printable(f"{migration.subject}: {migration.outcome}{why}"), flush=True)
    for line in _diff(migration):
        print(f"  {printable(line)}")


def _summary(migrations: "list[Migration]") -> str:
    if not migrations:
        return "Nothing to migrate."
    counts = Counter(each.outcome for each in migrations)
    tally = ", ".join(f"{count:,} {outcome}" for outcome, count in sorted(counts.items()))
    hint = " Nothing was written; --apply writes the changes." if counts["planned"] else ""
    return f"\n{plural(len(migrations), 'object')}: {tally}.{hint}"


def _document(migration: "Migration") -> dict[str, Any]:
    return {
        "apiVersion": migration.kind.api_version,
        "kind": migration.kind.name,
        "namespace": migration.meta.namespace,
        "name": migration.meta.name,
        "owner": str(migration.owner.ref),
        "outcome": migration.outcome,
        "reason": migration.reason,
        "message": migration.message,
        "diff": _diff(migration),
    }
