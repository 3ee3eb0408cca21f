"""Gathering what `gcd plan` shows, from a cluster or from files."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import partial

from gcd.cli.access.cluster_survey import speaks_for_daemon, surveyed
from gcd.cli.access.file_survey import Files
from gcd.cli.access.session import Session, opened
from gcd.cli.arguments.values import policy_named
from gcd.cli.errors import CommandError
from gcd.cli.gather.missing_rights import Shortfall, shortfall
from gcd.cli.render.output import warn
from gcd.core.model import kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.refs import Ref
from gcd.engine.runtime import Runtime
from gcd.engine.survey import Survey
from gcd.inspect.config.likely_mistakes import SlipFinder
from gcd.inspect.plan.preview import Preview
from gcd.inspect.plan.suggestions import Suggestion, take_suggestions
from gcd.inspect.shell import Shell
from gcd.ports.cluster import ClusterError, NotFoundError
from gcd.ports.retry import retrying


@dataclass(frozen=True)
class Request:
    installed: bool
    after_grace: bool
    namespace: str
    selector: str
    policies: list[str]

    def flags(self) -> list[str]:
        """The flags that ask for the same plan again."""
        named = [("namespace", self.namespace), ("selector", self.selector)]
        named += [("policy", name) for name in self.policies]
        flags = [f"--{flag}={value}" for flag, value in named if value]
        return ["--after-grace"] * self.after_grace + flags


@dataclass
class Plan:
    preview: Preview
    shell: Shell  # for the commands that it prints
    configured: bool  # otherwise it is of the presets that fit
    suggestions: list[Suggestion]
    unread: list[str]  # the policies whose cloud could not be read
    warnings: list[str]
    has_daemons_waits: bool = False
    approvable: bool = False  # `gcd approve` would find the state to write to
    rights: Shortfall = field(default_factory=Shortfall)


async def make_plan(shell: Shell, request: Request, files: Files | None) -> Plan:
    suggestions: list[Suggestion] = []

    async def suggest(survey: Survey) -> None:
        suggestions.extend(await take_suggestions(survey, request.namespace))

    async with AsyncExitStack() as stack:
        session: Session | None = None
        if files:
            config, survey = files.config, await stack.enter_async_context(files.surveyed(suggest))
        else:
            given = replace(shell, config=None) if request.installed else shell
            session = await stack.enter_async_context(opened(given, installed=request.installed))
            config = session.require_config() if request.installed else session.config
            survey = await stack.enter_async_context(surveyed(session, suggest=suggest))
        rules, cluster = survey.world.rules, survey.engine.runtime.cluster
        chosen = {policy_named(name, rules.config).name for name in request.policies}
        finder = SlipFinder(cluster, rules)
        # These come first, as after a forecast the cluster reads as if some of it were gone.
        warnings = await finder.fixed_owners() if config else []
        labelled = await _labelled(survey, request.selector) if request.selector else None
        absent = session and request.namespace and await _why_absent(request.namespace, survey)

        preview = await Preview.of(survey, after_grace=request.after_grace)
        if files:
            preview.narrow(lambda verdict: verdict.subject not in files.implied)
            preview.casualties = [x for x in preview.casualties if x.ref not in files.implied]
        if request.namespace:
            preview.narrow(lambda v: request.namespace in preview.listing.namespaces_of(v))
            # What a deleted namespace's owners left behind is still worth asking for.
            if absent and not preview.verdicts:
                raise CommandError(absent)
        if labelled is not None:
            preview.narrow(lambda verdict: verdict.uid in labelled)
        if chosen:
            preview.narrow(lambda verdict: verdict.policy in chosen)
            preview.policies = [row for row in preview.policies if row.name in chosen]
        for row in preview.policies:
            if config and not row.matched:
                row.hint = await finder.near_miss(rules.policies[row.name])
        for warning in warnings:
            warn(warning)

        sources = survey.engine.clouds.sources.items()
        unread = [name for name, each in sources if each.inventory.unknown]
        plan = Plan(preview, shell, config is not None, suggestions, unread, warnings)
        if session and config:
            plan.shell, plan.has_daemons_waits = session.shell, speaks_for_daemon(session)
            plan.approvable = bool(session.found or config.instance.namespace)
            plan.rights = await shortfall(session, rules, {row.name for row in preview.policies})
        return plan


async def _why_absent(namespace: str, survey: Survey) -> str:
    """Empty if the namespace is there, or if that can't be told."""
    index, kind = survey.world.index, survey.world.rules.catalog.kinds.get(kinds.NAMESPACE)
    if kind is None or index.get(Ref(kind.id, "", namespace)):
        return ""
    try:
        await retrying(partial(survey.engine.runtime.cluster.get, kind, "", namespace))
    except NotFoundError:
        near = get_close_matches(namespace, [ref.name for ref in index.objects[kind.id]], 1, 0.8)
        return f"there is no namespace {namespace}" + "".join(f"; did you mean {x}?" for x in near)
    except ClusterError:
        pass
    return ""


async def _labelled(survey: Survey, selector: str) -> set[str]:
    """The UIDs of the covered objects that match. The index keeps no labels, so it lists them."""
    rules, index = survey.world.rules, survey.world.index
    covered = {verdict.subject.kind for verdict in survey.world.board}
    covered.update(
        name
        for name, interest in rules.interests.items()
        if interest.rules and any(each.linkage for each in index.objects[name].values())
    )
    served = filter(None, map(rules.catalog.kinds.get, covered))
    found = await asyncio.gather(*(_uids(survey.engine.runtime, kind, selector) for kind in served))
    return set().union(*found)


async def _uids(runtime: Runtime, kind: Kind, selector: str) -> set[str]:
    pages = runtime.pages(kind, selector=selector)
    return {item.metadata.uid async for page in pages for item in page.items}
