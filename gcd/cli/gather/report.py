"""Reading the waste of several clusters at once. One that fails stops no other."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from gcd.cli.access.cluster_survey import surveyed
from gcd.cli.access.session import Session, opened
from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.render.output import collected_warnings
from gcd.cloud.estimates import estimate
from gcd.cloud.providers import PROVIDERS
from gcd.core.disks.storage import DiskReader
from gcd.core.facts import World
from gcd.core.model import kinds
from gcd.core.model.objects import Body
from gcd.core.model.text import plural
from gcd.engine.survey import Survey
from gcd.inspect.doctor.reader import Reader
from gcd.inspect.installed.figures import figures_of
from gcd.inspect.report.model import ClusterWaste, Money, Report
from gcd.inspect.report.volumes import Estimator, Volumes
from gcd.inspect.report.waste import WasteFinder
from gcd.inspect.shell import Shell
from gcd.inspect.verdict_items import Listing
from gcd.kube.kubeconfig import context_names, find_files, load_context
from gcd.policy.duration import format_duration
from gcd.policy.errors import ConfigError
from gcd.policy.schema import Config
from gcd.ports.cloud import Provider
from gcd.ports.cluster import ClusterError

# Each holds its cluster's objects in memory while it is read.
AT_ONCE = 8


def chosen_contexts(kubeconfig: str | None, named: list[str], every: bool) -> list[str | None]:
    """The kubeconfig contexts to read. None stands for the Pod's own cluster."""
    if every and named:
        raise CommandError("give --context or --all-contexts, not both", BAD_USAGE)
    if "" in named:
        raise CommandError("--context needs the name of a context", BAD_USAGE)
    files = find_files(kubeconfig)
    if not (named or every):
        return [load_context(files, None).name if files else None]
    if chosen := named or context_names(files):
        return list(dict.fromkeys(chosen))
    raise CommandError("--all-contexts found no context; pass --kubeconfig or set KUBECONFIG")


async def read_report(
    shell: Shell,
    contexts: list[str | None],
    namespace: str,
    timeout: float,
    progress: Callable[[str], None],
) -> Report:
    slots, done = asyncio.Semaphore(AT_ONCE), 0

    async def read(context: str | None) -> ClusterWaste:
        nonlocal done
        async with slots:
            progress(f"Read {done} of {plural(len(contexts), 'cluster')}")
            found = await _read_or_fail(replace(shell, context=context), namespace, timeout)
        done += 1
        progress(f"Read {done} of {plural(len(contexts), 'cluster')}")
        return found

    return Report(await asyncio.gather(*map(read, contexts)), time.time(), namespace)


async def _read_or_fail(shell: Shell, namespace: str, timeout: float) -> ClusterWaste:
    found = ClusterWaste(shell.context or "in-cluster")
    try:
        with collected_warnings(found.notes):
            async with asyncio.timeout(timeout), opened(shell, tell=False) as session:
                await _read(session, found, namespace, timeout)
    except TimeoutError:
        error = f"no whole answer within {format_duration(timeout)}; --timeout allows longer"
    except (ClusterError, CommandError, ConfigError) as failure:
        error = "; ".join(str(failure).splitlines())
    except Exception as failure:  # a fault of gcd's own must not cost the other clusters
        error = repr(failure)
    else:
        return found
    return ClusterWaste(found.name, error=error)


async def _read(session: Session, found: ClusterWaste, namespace: str, timeout: float) -> None:
    async with surveyed(session) as survey:
        world = survey.world
        listing = Listing.of(world.board, world, survey.engine.runtime.now())
        unread = _unread_clouds(session, survey)
        failing = any(state.status == "failing" for state in world.index.kinds.values())
        catalog = world.rules.catalog
        idle = _matching_nothing(world) if session.config else []
    finder, volumes = WasteFinder(listing), Volumes()
    reader, disks = Reader(session.cluster, timeout), _disk_readers(listing.config, unread)
    if finder.needs_volumes or disks:
        await volumes.read(reader, catalog, _estimator(listing.config), listing.now)
    found.config = _origin(session)
    found.waste = [w for w in finder.waste(volumes, disks) if namespace in ("", w.namespace)]
    found.partial = bool(failing or unread or volumes.errors or catalog.stale_groups)
    found.notes += volumes.errors
    if idle:
        found.notes.append(f"no object matches these policies: {', '.join(idle)}")
    if unread:
        found.notes.append(
            f"the cloud of {', '.join(unread)} is not wholly known"
            + ", so Released volumes stand in for leaked disks" * bool(disks)
        )
    if doubtful := sum(namespace in ("", each.namespace) for each in finder.doubtful):
        found.notes.append(
            f"left out, as still in use or in doubt: {plural(doubtful, 'object')}; "
            f"see: {session.shell.gcd('plan')}"
        )
    if namespace and not found.waste:
        with suppress(ClusterError):  # it may be forbidden, and is only a hint
            if await reader.get(catalog.kinds[kinds.NAMESPACE], "", namespace) is None:
                found.notes.append(f"there is no namespace {namespace}")


def _matching_nothing(world: World) -> list[str]:
    """The policies that match no object. A mistyped label must not pass for a clean cluster."""
    matched = {each.policy for each in figures_of(world) if each.matched}
    selecting = (policy.name for policy in world.rules.config.policies if policy.dependents)
    return [name for name in selecting if name not in matched]


def _origin(session: Session) -> str:
    if session.shell.installed and session.found:
        return session.found.origin
    return str(session.shell.config or "the built-in presets")


def _unread_clouds(session: Session, survey: Survey) -> list[str]:
    """The policies of which some disks or load balancers may be missing."""
    if not session.from_cluster:
        sources = survey.engine.clouds.sources
        return [name for name, source in sources.items() if source.inventory.unknown]
    names = [policy.name for policy in session.require_config().policies if policy.cloud]
    bulletin = session.require_found().current
    if not (bulletin and bulletin.figures and bulletin.ready) or bulletin.cloud_verdicts_left_out:
        return names
    failing = {problem.source.partition("policy ")[2] for problem in bulletin.problems}
    return [name for name in names if name in failing]


def _disk_readers(config: Config, names: list[str]) -> dict[str, DiskReader]:
    return {
        policy.name: provider.disk_reader(policy.volumes)
        for policy in config.policies
        if policy.name in names and policy.volumes
        if isinstance(provider := PROVIDERS.get(policy.volumes.provider), Provider)
    }


def _estimator(config: Config) -> Estimator:
    sections = [policy.volumes for policy in config.policies if policy.volumes]

    def monthly_cost(storage_class: Body, gib: float) -> Money | None:
        found = estimate(storage_class, gib, sections)
        return Money(round(found[0] * 100), found[1]) if found else None

    return monthly_cost
