"""`gcd restore`: make deleted objects again, from the journal."""

import asyncio
import signal
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gcd.cli.arguments.options import AllNamespaces, Format, Namespace, Output
from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.event_loop import run_async
from gcd.cli.journals import journal_flags as flags
from gcd.inspect.shell import Shell
from gcd.ports.cluster import ClusterError

if TYPE_CHECKING:
    from gcd.cli.journals.journal_source import Source
    from gcd.cli.journals.restore_request import Request


def restore(
    shell: Shell,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KIND/NAME]...", help="Objects to bring back. Or KIND NAME..."),
    ] = None,
    owner: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND/NAME",
            help="Bring back this owner's latest cascade or, with --since, all of them since then.",
        ),
    ] = None,
    policy: Annotated[
        str, typer.Option(help="With --since, bring back all that this policy deleted.")
    ] = "",
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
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
    from gcd.cli.journals.restore_request import parse_request

    if all_namespaces and namespace:
        raise CommandError("give either -n or -A", BAD_USAGE)
    switches = ["--dry-run"] * dry_run + ["--empty-claims"] * empty_claims
    request = parse_request(
        names or [], owner or [], policy, namespace or "", since, until, switches
    )
    source = Source(shell, journal, key_file, in_cluster, gcd_pod)
    run_async(_restore(source, request, dry_run, empty_claims, output))


async def _restore(
    source: "Source", request: "Request", dry_run: bool, empty_claims: bool, output: Format
) -> None:
    from gcd.cli.journals.restore_request import find_records
    from gcd.cli.render.restores import RestoreReport
    from gcd.repair.restore.records import in_order, restore_all
    from gcd.repair.restore.restoration import Restoration

    command = partial(source.command, "restore")
    async with source.shell.connect() as cluster:
        records = in_order(await find_records(source, request, cluster.namespace))
        catalog, now = await cluster.discover(), (await cluster.clock())()
        clouds = [each.volumes for each in source.config.policies if each.volumes]
        run = Restoration(cluster, catalog, now, dry_run, empty_claims, command, clouds)
        report = RestoreReport(records, output, command(*request.words))

        async def work() -> None:
            report.begin(dry_run)
            async for record, done in restore_all(run, records):
                report.add(record, done)

        report.end(await _until_stopped(work()))


async def _until_stopped(work: Coroutine[Any, Any, None]) -> str:
    """Return what cut the work short, if anything did: a signal, or the loss of the server."""
    task, loop = asyncio.create_task(work), asyncio.get_running_loop()
    stops = (signal.SIGINT, signal.SIGTERM)
    with suppress(NotImplementedError):  # on Windows
        for each in stops:
            loop.add_signal_handler(each, task.cancel)
    try:
        await task
    except asyncio.CancelledError:
        return "it was interrupted"
    except ClusterError as error:
        return str(error)
    finally:
        with suppress(NotImplementedError):
            for each in stops:
                loop.remove_signal_handler(each)
    return ""
