"""`gcd history`: what gcd deleted, when and why."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from gcd.cli.arguments.options import AllNamespaces, Format, Namespace, Output
from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.event_loop import run_async
from gcd.cli.journals import journal_flags as flags
from gcd.cli.render.output import print_document, warn
from gcd.core.model.objects import format_time
from gcd.core.model.refs import Ref
from gcd.core.model.text import plural, printable
from gcd.inspect.shell import Shell
from gcd.journal.items import record_item
from gcd.journal.results import is_reclaim, is_restorable, lacks_contents
from gcd.ports.journal import Record, Search
from gcd.ports.writes import Result

if TYPE_CHECKING:
    from gcd.cli.journals.journal_source import Source

TABLE_LIMIT = 200
RESULTS = get_args(Result)


def history(
    shell: Shell,
    owner_name: Annotated[str | None, typer.Argument(metavar="[NAME]", hidden=True)] = None,
    since: flags.Since = None,
    until: flags.Until = None,
    policy: Annotated[str, typer.Option(help="Only this policy's records.")] = "",
    owner: Annotated[
        str | None, typer.Option(metavar="KIND/NAME", help="Only this owner's dependents.")
    ] = None,
    kind: Annotated[str, typer.Option(help="Only objects of this kind.")] = "",
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    name: Annotated[str, typer.Option(help="Only objects of this name.")] = "",
    result: Annotated[
        list[str] | None,
        typer.Option(
            "--result",
            metavar="RESULT",
            help=f"Only these results, with commas between: {', '.join(RESULTS)}.",
        ),
    ] = None,
    went_with: Annotated[
        str,
        typer.Option(metavar="UID", help="Only what Kubernetes deleted along with this object."),
    ] = "",
    limit: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=10**9,
            help=f"Only the newest so many; 0 for all. A table has {TABLE_LIMIT} by default.",
        ),
    ] = None,
    objects: Annotated[
        bool,
        typer.Option("--objects", help="With -o, add each object, but never a Secret's data."),
    ] = False,
    output: Output = Format.TABLE,
    journal: flags.JournalPath = None,
    in_cluster: flags.InCluster = False,
    gcd_pod: flags.GcdPod = None,
) -> None:
    """Show what gcd deleted, newest first."""
    from gcd.cli.journals.journal_source import Source

    if objects and output is Format.TABLE:
        raise CommandError("--objects needs -o json or -o yaml", BAD_USAGE)
    if limit is None and output is Format.TABLE:
        limit = TABLE_LIMIT
    if owner_name is not None:
        if owner is None or "/" in owner + owner_name:
            cause = f"unexpected {owner_name!r}; give --name NAME, or --owner KIND NAME"
            raise CommandError(cause, BAD_USAGE)
        owner = f"{owner}/{owner_name}"
    start, end = flags.parse_period(since, until)
    parent = Ref("", "", "") if owner is None else flags.parse_name(owner)
    search = Search(
        since=start,
        until=end,
        policy=policy,
        kind=flags.parse_kind(kind),
        namespace="" if all_namespaces else namespace or "",
        name=name,
        owner_kind=parent.kind,
        owner_namespace=parent.namespace,
        owner_name=parent.name,
        limit=limit + 1 if limit else None,  # one more tells whether there are more
        bodies=objects,
        went_with=went_with,
        results=_parse_results(result or []),
    )
    source = Source(shell, journal, None, in_cluster, gcd_pod)
    records = run_async(_search(source, search))
    shown = records[: limit or None]
    if output is Format.TABLE:
        _print_table(shown)
    else:
        items = [record_item(r) | ({"object": r.body} if objects else {}) for r in shown]
        print_document({"items": items}, output)
    if len(records) > len(shown):
        print(f"these are the newest {limit}; --limit 0 shows all", file=sys.stderr)


def _parse_results(given: list[str]) -> tuple[str, ...]:
    results = tuple(word.strip().lower() for each in given for word in each.split(","))
    if odd := [word for word in results if word not in RESULTS]:
        raise CommandError(f"--result {odd[0]!r} is not one of {', '.join(RESULTS)}", BAD_USAGE)
    return results


async def _search(source: "Source", search: Search) -> list[Record]:
    from gcd.cli.journals.journal_source import opened
    from gcd.journal.queries import Query
    from gcd.journal.search import has_result

    def is_wanted(record: Record) -> bool:
        return search.went_with in ("", record.went_with) and has_result(record, search)

    async with opened(source, restoring=False) as ask:
        records = (await ask(Query("history", search))).records
        # The Pod of an earlier release doesn't know these two filters, and counts without them.
        if search.limit and not all(map(is_wanted, records)):
            records = (await ask(Query("history", replace(search, limit=None)))).records
    return list(filter(is_wanted, records))


def _restorable(record: Record) -> str:
    if lacks_contents(record):
        return "without-contents"
    if is_reclaim(record):
        return "no"
    return "yes" if is_restorable(record) else "-" if record.restorable else "no"


def _print_table(records: list[Record]) -> None:
    if not records:
        print("no records match", file=sys.stderr)
        return
    subjects = {record.uid: str(record.subject) for record in records}
    rows = [["TIME", "OPERATION", "OBJECT", "OWNER", "POLICY", "REASON", "RESULT", "RESTORABLE"]]
    for record in records:
        what = (format_time(record.time), record.operation, str(record.subject))
        why = (str(record.owner or "-"), record.policy, record.reason)
        rows.append([*what, *why, record.result, _restorable(record)])
    if any(record.went_with for record in records):
        parents = [subjects.get(r.went_with, r.went_with) if r.went_with else "-" for r in records]
        for row, parent in zip(rows, ["WENT-WITH", *parents], strict=True):
            row.insert(-2, parent)
    # Never wrapped or cut, so that a name can be pasted into `restore`.
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    if lost := sum(not r.restorable and r.subject.kind == "Secret" for r in records):
        warn(f"{plural(lost, 'Secret')} can't be restored: data is kept only with journal.keyFile")
