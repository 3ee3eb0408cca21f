"""Taking a survey of files in place of a cluster, and telling the user what was assumed."""

import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from gcd.cli.access.cluster_survey import fitting_presets, warn_of_first
from gcd.cli.arguments.values import checked_namespace
from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.core.facts import World
from gcd.core.model import keys
from gcd.core.model.home import Home
from gcd.core.model.objects import LATEST
from gcd.core.model.refs import Ref
from gcd.core.model.text import plural
from gcd.engine.survey import Survey
from gcd.inspect.installed.homes import homes_in
from gcd.inspect.installed.reading import at_home
from gcd.inspect.manifests.cluster import FileCluster
from gcd.inspect.manifests.completion import completed, credit_marks, implied
from gcd.inspect.manifests.reading import read_manifests
from gcd.inspect.manifests.served_kinds import served_kinds
from gcd.inspect.plan.suggestions import OPT_IN
from gcd.inspect.shell import Shell
from gcd.policy.loader import load_config
from gcd.policy.moment import parse_moment
from gcd.policy.preset_files import preset_names
from gcd.policy.schema import Config

Suggest = Callable[[Survey], Awaitable[None]]

# Requests a second. There is no server to spare.
_NO_LIMIT = 1e9


class Files:
    """The objects of some files, which are taken as the whole cluster."""

    def __init__(
        self,
        paths: Iterable[str],
        config: Config | None,
        config_path: Path | None,
        namespace: str | None,
        at: str | None,
    ) -> None:
        self.config = config
        self._now = time.time() if at is None else _moment(at)
        self._warnings: list[str] = []
        namespace = checked_namespace(namespace) or "default"
        manifests = read_manifests(paths, self._warnings.append, config_path)
        self._catalog, self._guessed = served_kinds(manifests, config)
        self.objects = completed(manifests, self._catalog, namespace, self._now)
        self.implied = implied(self.objects, self._catalog, self._now)  # not to be listed

    @asynccontextmanager
    async def surveyed(self, suggest: Suggest | None = None) -> AsyncIterator[Survey]:
        """As `cluster_survey.surveyed`. It has no providers, so it can call no cloud."""
        presets = [name for name in preset_names() if suggest or name not in OPT_IN]
        config = self.config or fitting_presets(presets, self._catalog)
        managers = sorted({glob for policy in config.policies for glob in policy.written_by or ()})
        credited = credit_marks(self.objects, managers)
        bodies = {ref: manifest.body for ref, manifest in self.objects.items()}
        cluster = FileCluster(self._catalog, bodies | self.implied)

        limits = config.limits.model_copy(update={"requests_per_second": _NO_LIMIT})
        config = at_home(config.model_copy(update={"limits": limits}), await _home(cluster, config))
        began = time.monotonic()
        survey = Survey(config, cluster, lambda: self._now + time.monotonic() - began)
        async with survey.taken():
            if suggest and not self.config:
                await suggest(survey)
            self._tell(survey.world, credited)
            yield survey

    def _tell(self, world: World, credited: set[Ref]) -> None:
        policies, present = world.rules.config.policies, {ref.kind for ref in self.objects}
        lines = [
            f"no CRD of {kind.id} is in the files, so it is taken as "
            + ("namespaced" if kind.namespaced else "cluster-scoped")
            if kind.id in present
            else f"the files have no {kind.id} and no CRD of it, so it is taken as a kind with "
            "no objects"
            for kind in self._guessed
            if world.rules.is_named(kind.id)
        ]
        lines += [
            f"policy {policy.name}: {why}; add its CRD to the files"
            for policy in (policies if self.config else ())
            for why in world.rules.unresolved(policy)
        ]
        if clouds := [policy.name for policy in policies if policy.cloud]:
            lines.append(f"no cloud is called for files, so this leaves out: {', '.join(clouds)}")
        wary = {policy.name for policy in policies if policy.written_by}
        if count := sum(v.policy in wary and v.subject in credited for v in world.board):
            lines.append(
                f"writtenBy is taken to pass for {plural(count, 'object')} with no managedFields; "
                "to check it, dump with kubectl get --show-managed-fields"
            )
        lines += self._warnings
        warn_of_first(lines)


async def _home(cluster: FileCluster, config: Config) -> Home:
    """Where gcd's state ConfigMap is in the files.

    A dump may have gcd's own state, with a pause or a tripped breaker.
    """
    name, namespace = config.instance.name, config.instance.namespace
    homes = [] if namespace else await homes_in(cluster, "", name)
    return homes[0] if len(homes) == 1 else Home(namespace or keys.USUAL_NAMESPACE, name)


def _moment(text: str) -> float:
    try:
        moment = parse_moment(text)
    except ValueError as error:
        raise CommandError(f"--at: {error}", BAD_USAGE) from None
    if not 0 < moment < LATEST:
        raise CommandError(f"--at: {text!r} is not between 1970 and 9999", BAD_USAGE)
    return moment


def files_for_plan(
    shell: Shell, paths: list[str] | None, at: str | None, namespace: str | None, installed: bool
) -> Files | None:
    """None where `plan` is to read a cluster."""
    if at is not None and not paths:
        raise CommandError("--at needs -f, as a cluster is judged by its own clock", BAD_USAGE)
    if not paths:
        return None
    if installed:
        raise CommandError("--installed needs a cluster; with -f, give -c FILE", BAD_USAGE)
    config = load_config(shell.config) if shell.config else None
    files = Files(paths, config, shell.config, namespace, at)
    count = plural(len(files.objects), "object")
    print(f"taking the {count} in the files as the whole cluster", file=sys.stderr)
    return files
