"""Taking a survey for a command, and telling the user what it could not see."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext

from gcd.cli.access.session import Session
from gcd.cli.errors import CommandError
from gcd.cli.render.output import console, warn
from gcd.cloud.providers import PROVIDERS
from gcd.core.model.bulletin import Bulletin
from gcd.core.model.catalog import Catalog
from gcd.core.rules import Rules
from gcd.engine.survey import Survey, nothing_readable
from gcd.inspect.installed import overlay
from gcd.inspect.installed.reading import at_home
from gcd.inspect.plan.suggestions import OPT_IN
from gcd.policy.loader import preset_config
from gcd.policy.preset_files import preset_names
from gcd.policy.published import DAEMONS_KEY, as_data
from gcd.policy.schema import Config
from gcd.ports.observer import Observer
from gcd.ports.retry import retrying

MOST_WARNINGS = 8


class _Problems(Observer):
    def __init__(self) -> None:
        self.current: dict[str, str] = {}

    def problem(self, source: str, message: str | None) -> None:
        if message is None:
            self.current.pop(source, None)
        else:
            self.current[source] = message


@asynccontextmanager
async def surveyed(
    session: Session,
    *,
    tell_if_stopped: bool = True,
    with_users: bool = False,
    suggest: Callable[[Survey], Awaitable[None]] | None = None,
) -> AsyncIterator[Survey]:
    """With no config, the survey uses the presets that fit the cluster and are not opt-in.

    What a running gcd has published takes the place of what the survey could only guess.

    Given `suggest`, it begins with the opt-in ones too, and that call must take them out again.
    """
    config, cluster = session.config, session.cluster
    presets = [name for name in preset_names() if suggest or name not in OPT_IN]
    problems, errors = _Problems(), console(stderr=True)
    chosen = config or fitting_presets(presets, await retrying(cluster.discover))
    chosen = _with_charts_key(at_home(chosen, session.home), session)
    bulletin = (session.found.current if session.found else None) or Bulletin()
    # With other policies, this is a preview of some other gcd.
    own = bulletin if _has_its_policies(chosen, session) else Bulletin()
    providers = {} if session.from_cluster else PROVIDERS
    clock, unreadable = await cluster.clock(), overlay.unreadable_kinds(own)
    survey = Survey(chosen, cluster, clock, providers, problems, unreadable)
    if with_users:
        survey.world.rules.want_users()
    async with AsyncExitStack() as stack:
        with errors.status("Reading the cluster") if errors.is_terminal else nullcontext():
            await stack.enter_async_context(survey.taken())
            if suggest and not config:
                await suggest(survey)
        if why := nothing_readable(survey.world):
            raise CommandError(why)
        overlay.show_waits(survey.world, own, clock())
        if session.from_cluster:
            overlay.show_clouds(survey.world, own)
            _tell_of_clouds(chosen, own)
        overlay.show_failing_writes(survey.world, bulletin)
        if session.shell.installed and tell_if_stopped:
            session.tell_if_stopped()
        # A preset may well name a kind that this cluster lacks.
        shown = [
            f"{source}: {message}"
            for source, message in problems.current.items()
            if config or not source.startswith("policy ")
        ]
        warn_of_first(shown)
        yield survey


def warn_of_first(lines: list[str]) -> None:
    """Warn of the first few lines, and count the rest."""
    for line in lines[:MOST_WARNINGS]:
        warn(line)
    if len(lines) > MOST_WARNINGS:
        warn(f"and {len(lines) - MOST_WARNINGS} more like these")


def _with_charts_key(config: Config, session: Session) -> Config:
    """Give the config a journal key if the chart installed gcd, as the chart always adds one."""
    if config.journal.key_file or not (session.found and session.found.helm_release):
        return config
    journal = config.journal.model_copy(update={"key_file": DAEMONS_KEY})
    return config.model_copy(update={"journal": journal})


def speaks_for_daemon(session: Session) -> bool:
    """Whether a survey has the waits of a running gcd with the same policies."""
    running = session.found is not None and session.found.current is not None
    return running and session.config is not None and _has_its_policies(session.config, session)


def _has_its_policies(config: Config, session: Session) -> bool:
    installed = session.found.config if session.found else None
    if session.shell.installed or installed is None:
        return installed is not None
    ours, theirs = (
        as_data(each).model_dump(include={"policies"}, warnings=False)
        for each in (config, installed)
    )
    return ours == theirs


def _tell_of_clouds(config: Config, bulletin: Bulletin) -> None:
    """Warn if the bulletin lacks some of the verdicts on disks and load balancers.

    A config from the cluster sends no call to a cloud, so only the daemon can tell of one.
    """
    remedy = "to read the cloud with your own credentials, give -c FILE"
    names = [policy.name for policy in config.policies if policy.cloud]
    if names and not bulletin.figures:
        warn(f"no running gcd has published what {', '.join(names)} found; {remedy}")
    elif left_out := bulletin.cloud_verdicts_left_out:
        warn(f"{left_out:,} more disks and load balancers are not shown; {remedy}")


def fitting_presets(names: list[str], catalog: Catalog) -> Config:
    config = preset_config(names).as_report()
    rules = Rules(config, catalog)
    fitting = [
        policy
        for policy in config.policies
        if rules.dependent_kinds(policy.name)
        and all(map(rules.resolve, rules.owner_kinds(policy) or ()))
    ]
    return config.model_copy(update={"policies": fitting})
