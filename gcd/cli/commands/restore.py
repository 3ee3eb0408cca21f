"""`gcd restore`: make deleted objects again, from the journal."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.journals import journal_flags as flags
from gcd.cli.options import Format, Namespace, Output
from gcd.cli.render.output import print_document, warn
from gcd.cli.session import run_async
from gcd.core.model.objects import format_time
from gcd.core.model.text import plural, printable
from gcd.inspect.shell import Shell
from gcd.ports.journal import Search

if TYPE_CHECKING:
    from gcd.cli.journals.journal_source import Source


def restore(
    shell: Shell,
    target: Annotated[
        str | None, typer.Argument(metavar="[KIND/NAME]", help="One object to bring back.")
    ] = None,
    owner: Annotated[
        str | None,
        typer.Option(
            metavar="KIND/NAME",
            help="Bring back this owner's latest cascade or, with --since, all of them since then.",
        ),
    ] = None,
    namespace: Namespace = None,
    since: flags.Since = None,
    until: flags.Until = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what it would do.")] = False,
    empty_claims: Annotated[
        bool,
        typer.Option(
            "--empty-claims", help="Bring back a claim whose data is gone, empty, and its users."
        ),
    ] = False,
    output: Output = Format.TABLE,
    journal: flags.JournalPath = None,
    key_file: Annotated[
        str | None, typer.Option(help="The key of Secrets' data, instead of the config's.")
    ] = None,
    in_cluster: flags.InCluster = False,
    gcd_pod: flags.GcdPod = None,
) -> None:
    """Bring back what gcd deleted. It never overwrites a live object."""
    from gcd.cli.journals.journal_source import Source

    if (target is None) == (owner is None):
        raise CommandError("give either KIND/NAME or --owner KIND/NAME", BAD_USAGE)
    asked = target or owner or ""
    ref = flags.parse_name(asked)
    start, end = flags.parse_period(since, until)
    if owner:
        search = Search(
            start, end, owner_kind=ref.kind, owner_namespace=ref.namespace, owner_name=ref.name
        )
    else:
        search = Search(start, end, kind=ref.kind, namespace=ref.namespace, name=ref.name)
    source = Source(shell, journal, key_file, in_cluster, gcd_pod)
    items = run_async(_restore(source, search, namespace, dry_run, empty_claims, output))
    if not items:
        what = f"a dependent of {asked}" if owner else asked
        raise CommandError(f"the journal has no deletion of {what}; see `gcd history`")
    if output is not Format.TABLE:
        print_document({"items": items}, output)
    if failed := sum(item["result"] == "failed" for item in items):
        raise CommandError(f"{failed:,} of {plural(len(items), 'object')} could not be restored")


async def _restore(
    source: "Source",
    search: Search,
    namespace: str | None,
    dry_run: bool,
    empty_claims: bool,
    output: Format,
) -> list[dict[str, Any]]:
    from gcd.cli.journals.journal_source import ask, read_config
    from gcd.journal.queries import Query
    from gcd.repair.restore.records import restore_all

    items = []
    async with source.shell.connect() as cluster:
        near = namespace or cluster.namespace
        found = await ask(source, Query("cascade" if search.owner_name else "object", search, near))
        if found.left_out:
            earlier = plural(found.left_out, "more object")
            warn(f"{earlier} went in earlier cascades of this owner; --since includes them")
        now = (await cluster.clock())()
        clouds = [x.volumes for x in read_config(source.shell.config).policies if x.volumes]
        restoring = restore_all(
            cluster, found.records, now, dry_run=dry_run, empty_claims=empty_claims, clouds=clouds
        )
        async for record, done in restoring:
            if output is Format.TABLE:
                line = f"{done.result:<13}  {record.subject}"
                print(printable(f"{line}: {done.message}" if done.message else line), flush=True)
            items.append(
                {
                    "apiVersion": record.api_version,
                    "kind": record.subject.kind.partition(".")[0],
                    "namespace": record.subject.namespace,
                    "name": record.subject.name,
                    "deleted": format_time(record.time),
                    "result": done.result,
                    "message": done.message,
                }
            )
    return items
