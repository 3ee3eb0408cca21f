"""Taking a survey for a command, and telling the user what it could not see."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext

from gcd.cli.errors import CommandError
from gcd.cli.render.output import console, warn
from gcd.cli.state import located
from gcd.cloud.providers import PROVIDERS
from gcd.core.model.catalog import Catalog
from gcd.core.rules import Rules
from gcd.engine.survey import Survey, nothing_readable
from gcd.inspect.suggestions import OPT_IN
from gcd.kube.cluster import KubeCluster
from gcd.policy.loader import preset_config
from gcd.policy.preset_files import preset_names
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
    config: Config | None,
    cluster: KubeCluster,
    home: str | None = None,
    *,
    suggest: Callable[[Survey], Awaitable[None]] | None = None,
) -> AsyncIterator[Survey]:
    """With no config, the survey uses the presets that fit the cluster and are not opt-in.

    Given `suggest`, it begins with the opt-in ones too, and that call must take them out again.
    """
    presets = [name for name in preset_names() if suggest or name not in OPT_IN]
    problems, errors = _Problems(), console(stderr=True)
    chosen = config or _fitting_presets(presets, await retrying(cluster.discover))
    chosen = await located(chosen, cluster, home)
    survey = Survey(chosen, cluster, await cluster.clock(), PROVIDERS, problems)
    async with AsyncExitStack() as stack:
        with errors.status("Reading the cluster") if errors.is_terminal else nullcontext():
            await stack.enter_async_context(survey.taken())
            if suggest and not config:
                await suggest(survey)
        if why := nothing_readable(survey.world):
            raise CommandError(why)
        # A preset may well name a kind that this cluster lacks.
        shown = [
            f"{source}: {message}"
            for source, message in problems.current.items()
            if config or not source.startswith("policy ")
        ]
        for line in shown[:MOST_WARNINGS]:
            warn(line)
        if len(shown) > MOST_WARNINGS:
            warn(f"and {len(shown) - MOST_WARNINGS} more like these")
        yield survey


def _fitting_presets(names: list[str], catalog: Catalog) -> Config:
    config = preset_config(names).as_report()
    rules = Rules(config, catalog)
    fitting = [
        policy
        for policy in config.policies
        if rules.dependent_kinds(policy.name)
        and all(map(rules.resolve, rules.owner_kinds(policy) or ()))
    ]
    return config.model_copy(update={"policies": fitting})
