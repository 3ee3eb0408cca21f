"""`gcd explain`"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from gcd.cli.arguments.options import Format, Namespace, Output, Timeout
from gcd.cli.arguments.values import checked_namespace, one_target, parse_target, seconds
from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.event_loop import run_async
from gcd.cli.render.output import console, print_document, warn
from gcd.core.disks.model import DISK
from gcd.core.model.refs import Ref
from gcd.inspect.shell import Shell

if TYPE_CHECKING:
    from gcd.cli.access.session import Session
    from gcd.core.facts import World
    from gcd.core.model.catalog import Kind
    from gcd.core.model.verdict import Verdict
    from gcd.inspect.doctor.examination import Options
    from gcd.inspect.doctor.reader import Reader
    from gcd.inspect.explain.model import Explanation
    from gcd.policy.schema import Config

MOST_WARNINGS = 5


def explain(
    shell: Shell,
    target: Annotated[
        str,
        typer.Argument(
            metavar="KIND/NAME",
            help="Or KIND NAME, KIND/NAMESPACE/NAME, Disk/ID or LoadBalancer/NAME.",
        ),
    ],
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", hidden=True)] = None,
    if_deleted: Annotated[
        bool, typer.Option("--if-deleted", help="Show what would be removed after it.")
    ] = False,
    everything: Annotated[
        bool,
        typer.Option("--all", help="Don't shorten a long list, and read all of a large cluster."),
    ] = False,
    namespace: Namespace = None,
    anywhere: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Look for the name in every namespace.")
    ] = False,
    output: Output = Format.TABLE,
    timeout: Timeout = "30s",
) -> None:
    """Say why an object is still here, and what to do next. Changes nothing."""
    from gcd.inspect.doctor.examination import Options

    options = Options(
        timeout=seconds("--timeout", timeout, positive=True),
        stuck_after=0,
        interval=0.5,
        shell=shell,
    )
    where = None if anywhere else checked_namespace(namespace)
    explanation, now = run_async(
        _explain(one_target(target, name), where, options, if_deleted, everything)
    )
    for gap in explanation.unseen[:MOST_WARNINGS]:
        warn(f"some dependents may be missing: {gap}")
    if output is Format.TABLE:
        from gcd.cli.render.explanations import draw_explanation

        draw_explanation(console(), explanation, now, everything=everything)
    else:
        print_document(explanation.document(), output)


async def _explain(
    target: str, namespace: str | None, options: "Options", if_deleted: bool, whole: bool
) -> "tuple[Explanation, float]":
    """Find the target and explain it.

    With no `namespace`, the object may be in any.
    """
    from gcd.cli.access.cluster_survey import surveyed
    from gcd.cli.access.session import opened
    from gcd.cli.gather.explain import Subject
    from gcd.inspect.doctor.reader import Reader
    from gcd.inspect.explain.clouds import cloud_kind
    from gcd.inspect.explain.explanation import explain_in_cloud

    async with opened(options.shell, needed=False) as session:
        cluster, config, shell = session.cluster, session.config, session.shell
        options = replace(options, shell=shell)
        reader = Reader(cluster, options.timeout)
        spelling, _, name = target.partition("/")
        catalog = await reader.call(cluster.discover)
        clock = await reader.call(cluster.clock)
        # A cluster may have a kind of the same name, such as Crossplane's Disk.
        in_cloud, served = cloud_kind(spelling) if name else "", catalog.resolve(spelling)
        sure = not served or (in_cloud == DISK and (name.startswith("vol-") or "@" in name))
        if in_cloud and (sure or not (if_deleted or _lacks_policy(in_cloud, config))):
            _check_cloud_usage(in_cloud, config, if_deleted)
            async with surveyed(session) as survey:
                if verdict := _in_cloud(in_cloud, name, survey.world):
                    told = explain_in_cloud(survey, verdict, shell)
                    return _with_concerns(told, session), clock()
                if sure:
                    raise CommandError(_not_leaked(in_cloud, name, survey.world, shell))

        kind, ref = parse_target(target, catalog, namespace or cluster.namespace)
        if not kind.allows("get"):
            raise CommandError(f"the cluster stores no objects of kind {kind.id}", BAD_USAGE)
        if namespace is None and kind.namespaced and target.count("/") == 1:
            ref = await _found_anywhere(kind, ref.name, reader)
        subject = Subject(session, catalog, kind, ref, options)
        explanation = None if whole or if_deleted else await subject.explained_from_nearby()
        explanation = explanation or await subject.explained(if_deleted=if_deleted)
        return _with_concerns(explanation, session), clock()


async def _found_anywhere(kind: "Kind", name: str, reader: "Reader") -> Ref:
    page = await reader.call(partial(reader.cluster.list_page, kind, name=name, limit=11))
    places = sorted(item.metadata.namespace for item in page.items)
    if not places:
        raise CommandError(f"no namespace has a {kind.name} named {name}")
    if len(places) > 1 or page.next:
        shown = ", ".join(places[:10]) + ", and more" * (len(places) > 10)
        raise CommandError(f"{kind.name} {name} is in {shown}; choose one with -n", BAD_USAGE)
    return Ref(kind.id, places[0], name)


def _with_concerns(explanation: "Explanation", session: "Session") -> "Explanation":
    """Add all that stops its policy's deletions.

    A verdict has one reason, but a pause, a trip and a full journal may all be in the way.
    """
    from gcd.inspect.installed.health import obstacles

    verdict = explanation.verdict
    if session.found and explanation.enforced and verdict.outcome != "keep":
        explanation.concerns = obstacles(session.found, session.shell, verdict.policy)
    return explanation


def _lacks_policy(kind: str, config: "Config | None") -> bool:
    policies = [policy for policy in (config.policies if config else ()) if policy.cloud]
    return not any(policy.volumes if kind == DISK else policy.load_balancers for policy in policies)


def _check_cloud_usage(kind: str, config: "Config | None", if_deleted: bool) -> None:
    noun, section = ("disk", "volumes") if kind == DISK else ("load balancer", "loadBalancers")
    if if_deleted:
        raise CommandError(f"--if-deleted takes a Kubernetes object, not a {noun}", BAD_USAGE)
    if _lacks_policy(kind, config):
        cause = f"a {noun} needs a config with a {section} policy: give -c FILE"
        if kind == DISK and config and any(policy.volumes for policy in config.policies):
            cause = "a csi policy knows no disks: give PersistentVolume/NAME"
        raise CommandError(cause, BAD_USAGE)


def _in_cloud(kind: str, name: str, world: "World") -> "Verdict | None":
    from gcd.inspect.explain.clouds import verdicts_named

    found = verdicts_named(kind, name, world)
    if len(found) > 1:
        names = ", ".join(sorted(str(verdict.subject) for verdict in found))
        raise CommandError(f"{kind}/{name} may mean any of {names}", BAD_USAGE)
    return found[0] if found else None


def _not_leaked(kind: str, name: str, world: "World", shell: "Shell") -> str:
    from gcd.inspect.explain.clouds import why_unread

    if why := why_unread(kind, world):
        return f"{kind}/{name} is unknown, as the cloud can't be read for {why}"
    what = "disks" if kind == DISK else "load balancers and their parts"
    return (
        f"{kind}/{name} is not among this cluster's leaked {what}: it is in use, gone or "
        f"another cluster's. If gcd deleted it: {shell.gcd('history')}"
    )
