"""`gcd sweep`: what clusters that no longer exist have left in AWS."""

import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gcd.cli.arguments.options import Format, Output
from gcd.cli.arguments.values import seconds
from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.event_loop import run_async
from gcd.cli.render.output import console, print_document, warn
from gcd.core.model.text import plural, printable
from gcd.inspect.shell import Shell

if TYPE_CHECKING:
    from gcd.cli.render.sweeps import Report
    from gcd.policy.schema import Journal
    from gcd.repair.sweep.removal import Removal
    from gcd.repair.sweep.scopes import Choices

_DELETING = "Deleting"
_KEEP_SNAPSHOTS = "14d"
_FORMS = {
    "--region": (r"[a-z]+(-[a-z]+)+-[0-9]{1,2}", "an AWS region, such as eu-west-1"),
    "--account": (r"[0-9]{12}", "the 12 digits of an AWS account"),
    "--cluster-name": (r"\S(.{0,254}\S)?", "a cluster's name"),
    "--cluster-uid": (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "the UID of a kube-system"),
}


@dataclass(frozen=True)
class _Place:
    region: str
    account: str | None
    cluster: str | None
    per_second: float


def sweep(
    region: Annotated[str, typer.Option(help="The AWS region to look in.")],
    cluster_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this cluster, as its tags spell it.")
    ] = None,
    account: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Fail unless the credentials are this account's."),
    ] = None,
    retained: Annotated[
        bool, typer.Option("--retained", help="Take disks whose volume had Retain too.")
    ] = False,
    cluster_uid: Annotated[
        list[str] | None,
        typer.Option(metavar="UID", help="A UID that this cluster's kube-system had. It repeats."),
    ] = None,
    keep_snapshots: Annotated[
        str, typer.Option(metavar="DURATION", help="Take an earlier sweep's snapshots at this age.")
    ] = _KEEP_SNAPSHOTS,
    requests_per_second: Annotated[
        float, typer.Option(help="Calls to AWS. A write counts twice.")
    ] = 10,
    output: Output = Format.TABLE,
    apply: Annotated[
        bool,
        typer.Option(
            "--apply", help="Delete one cluster's, after asking.", rich_help_panel=_DELETING
        ),
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Don't ask.", rich_help_panel=_DELETING)
    ] = False,
    timeout: Annotated[
        str,
        typer.Option(metavar="DURATION", help="Stop after this long.", rich_help_panel=_DELETING),
    ] = "1h",
    journal: Annotated[
        str | None,
        typer.Option(
            help="A file, or s3://BUCKET/PREFIX, to record deletions in.", rich_help_panel=_DELETING
        ),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(
            "--config",
            "-c",
            envvar="GCD_CONFIG",
            help="A config, of which only the journal is used.",
            rich_help_panel=_DELETING,
        ),
    ] = None,
) -> None:
    """List the disks and load balancers of deleted EKS clusters, or delete one cluster's."""
    _check("--region", region)
    _check("--account", account)
    _check("--cluster-name", cluster_name)
    _check("--cluster-uid", *cluster_uid or ())
    if cluster_name is None and (apply or cluster_uid):
        flag = "--apply" if apply else "--cluster-uid"
        raise CommandError(f"{flag} is for one cluster: give --cluster-name NAME", BAD_USAGE)
    if yes and not apply:
        raise CommandError("--yes goes with --apply", BAD_USAGE)
    if not 0 < requests_per_second <= 1000:
        raise CommandError("--requests-per-second must be above 0, and at most 1000", BAD_USAGE)
    keep, limit = (
        seconds("--keep-snapshots", keep_snapshots),
        seconds("--timeout", timeout, positive=True),
    )
    settings = _journal_settings(config, journal) if apply else None

    from gcd.cli.render import sweeps
    from gcd.repair.sweep.scopes import Choices

    choices = Choices(retained, keep, frozenset(cluster_uid or ()))
    place = _Place(region, account, cluster_name, requests_per_second)
    report = run_async(_look(place, choices))
    if output is Format.TABLE or apply:
        flags = [word for uid in cluster_uid or () for word in ("--cluster-uid", uid)]
        flags += ["--retained"] * retained
        flags += ["--keep-snapshots", keep_snapshots] * (keep_snapshots != _KEEP_SNAPSHOTS)
        out = console(stderr=output is not Format.TABLE)
        sweeps.draw(out, report, hint=None if apply else flags)
    if settings is None:
        if output is not Format.TABLE:
            print_document(sweeps.document(report), output)
        return

    (leftovers,) = report.clusters
    if leftovers.standing.state != "gone":
        why = leftovers.standing.why
        raise CommandError(f"nothing was deleted, as cluster {cluster_name} may exist: {why}")
    question = (
        f"Delete {sweeps.counted(leftovers.going)} of cluster {cluster_name} in {report.region}?"
    )
    if leftovers.going and not yes and not _agrees(question):
        raise CommandError("nothing was deleted; answer y, or give --yes")
    done = run_async(_remove(report, choices, settings, limit)) if leftovers.going else None
    fates, failures = (done.fates, done.failures) if done else ({}, [])
    if output is Format.TABLE:
        where = ["--journal", journal] if journal else ["-c", str(config)] if config else []
        sweeps.draw_fates(console(), leftovers, fates, shlex.join(where))
    else:
        print_document(sweeps.document(report, fates), output)
    if left := sum(fate.result == "left" for fate in fates.values()):
        summary = f"{left:,} of {plural(len(fates), 'deletion')} did not happen"
        raise CommandError("\n".join([*failures, f"{summary}; the same command goes on from here"]))
    for failure in failures:
        warn(failure)


def _check(flag: str, *values: str | None) -> None:
    pattern, what = _FORMS[flag]
    for value in values:
        if value is not None and not re.fullmatch(pattern, value):
            raise CommandError(f"{flag}: {value[:300]!r} is not {what}", BAD_USAGE)


def _journal_settings(config: Path | None, journal: str | None) -> "Journal":
    from gcd.cli.journals.journal_config import read_config
    from gcd.cli.journals.journal_source import Source, overridden
    from gcd.policy.duration import LONGEST

    settings = overridden(read_config(config).journal, Source(Shell(), journal))
    # It may be a daemon's journal, whose limits only that daemon's config knows.
    unlimited = {"max_age": LONGEST, "max_size_mib": 1 << 20}
    return settings if config and not journal else settings.model_copy(update=unlimited)


def _tell(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def _agrees(question: str) -> bool:
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


async def _look(place: _Place, choices: "Choices") -> "Report":
    from gcd.cli.render.sweeps import Report
    from gcd.ports.cloud import CloudError
    from gcd.repair.sweep.leftovers import find
    from gcd.repair.sweep.region import Region

    try:
        region = await Region.open(place.region, place.per_second, _tell)
        if place.account not in (None, region.account):
            raise CommandError(
                f"the credentials are of account {region.account}, not {place.account}"
            )
        stock, calls, found = await region.take_stock(), region.calls(), []
        names = [place.cluster] if place.cluster else sorted(stock.cluster_names())
        for number, name in enumerate(names, 1):
            _tell(f"checking cluster {name} ({number:,} of {len(names):,})")
            found.append(await find(name, region, stock, choices, calls))
    except CloudError as error:
        raise CommandError(f"{error}\nso which clusters are gone is unknown") from None
    return Report(region, stock, found, whole=place.cluster is None)


async def _remove(
    report: "Report", choices: "Choices", settings: "Journal", limit: float
) -> "Removal":
    from gcd.journal.store import journal_path, open_journal
    from gcd.repair.sweep.removal import Removal

    journal = await open_journal(settings)
    try:
        s3 = settings.s3
        _tell(f"the journal is {f's3://{s3.bucket}/{s3.prefix}' if s3 else journal_path(settings)}")
        removal = Removal(report.clusters[0], report.region, report.stock, choices, journal)
        await removal.run(limit)
        return removal
    finally:
        await journal.close()
