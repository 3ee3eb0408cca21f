"""`gcd explain`"""

from typing import TYPE_CHECKING, Annotated

import typer

from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.options import ConfigPath, Context, Format, Kubeconfig, Namespace, Output
from gcd.cli.render.output import console, print_document, warn
from gcd.cli.scanning import Timeout, checked_namespace, progress, seconds
from gcd.cli.session import parse_target, require_config, run_async
from gcd.core.model.refs import Ref
from gcd.core.model.text import plural

if TYPE_CHECKING:
    from gcd.core.facts import World
    from gcd.inspect.doctor.examination import Options
    from gcd.inspect.doctor.shell import Shell
    from gcd.inspect.explain.model import Explanation
    from gcd.policy.schema import Config

MOST_WARNINGS = 5


def explain(
    target: Annotated[
        str,
        typer.Argument(metavar="KIND/NAME", help="Or KIND/NAMESPACE/NAME, or Disk/VOLUME-ID."),
    ],
    if_deleted: Annotated[
        bool, typer.Option("--if-deleted", help="Show what would be removed after it.")
    ] = False,
    everything: Annotated[bool, typer.Option("--all", help="Don't shorten a long list.")] = False,
    config_path: ConfigPath = None,
    namespace: Namespace = None,
    output: Output = Format.TABLE,
    timeout: Timeout = "30s",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Say why an object is still here, and what to do next. Changes nothing."""
    from gcd.inspect.doctor.examination import Options
    from gcd.inspect.doctor.shell import Shell

    options = Options(
        timeout=seconds("--timeout", timeout, positive=True),
        stuck_after=0,
        interval=0.5,
        shell=Shell(kubeconfig, context),
    )
    config = require_config(config_path) if config_path else None
    explanation, now = run_async(
        _explain(target, checked_namespace(namespace), config, options, if_deleted)
    )
    for gap in explanation.unseen[:MOST_WARNINGS]:
        warn(f"some dependents may be missing: {gap}")
    if output is Format.TABLE:
        from gcd.cli.render.explanations import draw_explanation

        draw_explanation(console(), explanation, now, everything=everything)
    else:
        print_document(explanation.document(), output)


async def _explain(
    target: str, namespace: str, config: "Config | None", options: "Options", if_deleted: bool
) -> "tuple[Explanation, float]":
    from gcd.cli.surveying import surveyed
    from gcd.core.disks.model import DISK
    from gcd.core.reading.projection import Projector
    from gcd.inspect.doctor.reader import Reader
    from gcd.inspect.explain.explanation import explain_disk, explain_object
    from gcd.kube.connect import connect

    shell = options.shell
    async with connect(shell.kubeconfig, shell.context) as cluster:
        reader = Reader(cluster, options.timeout)
        spelling, _, name = target.partition("/")
        catalog = await reader.call(cluster.discover)
        clock = await reader.call(cluster.clock)
        # A cluster may have a Disk kind of its own.
        if spelling.lower() in ("disk", "disks") and name:
            if name.startswith("vol-") or not catalog.resolve(spelling):
                _check_disk_usage(config, if_deleted)
                async with surveyed(config, cluster) as survey:
                    if verdict := survey.world.board.get(Ref(DISK, "", name)):
                        return explain_disk(survey, verdict, shell), clock()
                raise CommandError(
                    f"Disk/{name} is not among this cluster's leaked disks: it is in use, gone or "
                    f"another cluster's. If gcd deleted it: {shell.gcd('history')}"
                )

        kind, ref = parse_target(target, catalog, namespace or cluster.namespace)
        if not kind.allows("get"):
            raise CommandError(f"the cluster stores no objects of kind {kind.id}", BAD_USAGE)
        async with surveyed(config, cluster) as survey:
            full = Projector(survey.world.rules, kind).full
            found = await reader.get(kind, ref.namespace, ref.name, full=full)
            if found is None:
                raise CommandError(_missing(ref, survey.world, shell))
            with progress() as show:
                explanation = await explain_object(
                    survey,
                    reader,
                    kind,
                    found,
                    options=options,
                    if_deleted=if_deleted,
                    progress=show,
                )
            return explanation, clock()


def _check_disk_usage(config: "Config | None", if_deleted: bool) -> None:
    if if_deleted:
        raise CommandError("--if-deleted takes a Kubernetes object, not a disk", BAD_USAGE)
    if config is None or not any(policy.volumes for policy in config.policies):
        raise CommandError("a disk needs a config with a volumes policy: give -c FILE", BAD_USAGE)


def _missing(ref: Ref, world: "World", shell: "Shell") -> str:
    lines = [f"{ref} does not exist. If gcd deleted it, the journal has it: {shell.gcd('history')}"]
    if node := world.index.node(ref):
        left = plural(len(node.members), "dependent")
        lines.append(f"It has left {left} behind: {shell.gcd('plan')}")
    return "\n".join(lines)
