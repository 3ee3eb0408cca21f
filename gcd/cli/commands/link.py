"""gcd link"""

from typing import Annotated

import typer

from gcd.cli.arguments.options import Namespace
from gcd.cli.arguments.values import checked_namespace, parse_target
from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.event_loop import run_async
from gcd.cli.gather.link_coverage import Coverage
from gcd.cli.render.output import warn
from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.objects import Meta
from gcd.core.model.refs import Ref
from gcd.core.model.text import printable
from gcd.inspect.link_labels import Changes, diff_lines, with_changes
from gcd.inspect.shell import Shell

_TIMEOUT = 30.0


def link(
    shell: Shell,
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="KIND/NAME", help="The object to label. Or KIND NAME, or KIND/NAMESPACE/NAME."
        ),
    ],
    owner: Annotated[str, typer.Option(help="The object that it should follow, in the same form.")],
    namespace: Namespace = None,
    owner_namespace: Annotated[
        str | None, typer.Option(help="By default the dependent's, else as --namespace.")
    ] = None,
    uid: Annotated[
        bool, typer.Option("--uid", help="Pin the owner's UID, so a namesake is not the owner.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a link to another owner.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the change.")] = False,
) -> None:
    """Link an object to its owner with gcd's labels."""
    from gcd.inspect.doctor.reader import Reader
    from gcd.repair.link import read_object, write_link
    from gcd.repair.link_rules import cautions

    if "/" not in owner and sorted("/" in word for word in words) == [False, True]:
        # --owner KIND NAME. With no slash at all, nothing tells whose name is whose.
        name, *words = sorted(words, key=lambda word: "/" in word)
        owner = f"{owner}/{name}"
    dependent = _one_name(words)
    given, owners_given = checked_namespace(namespace), checked_namespace(owner_namespace)
    coverage = Coverage(shell.config)

    async def run() -> None:
        async with shell.connect() as cluster:
            reader = Reader(cluster, _TIMEOUT)
            catalog = await reader.call(cluster.discover)
            default = given or cluster.namespace
            kind, subject = parse_target(dependent, catalog, default)
            named = _parse_owner(owner, catalog, owners_given, subject.namespace or default)
            if named[1] == subject:
                raise CommandError(f"{subject} can't be its own owner", BAD_USAGE)
            found = await read_object(reader, *named)
            for caution in cautions(str(subject), named[1], found.metadata):
                warn(caution)
            before, changes = await write_link(
                reader, kind, subject, named[1], found.metadata, uid, overwrite, dry_run
            )
            _report(subject, named[1], before.metadata, changes, dry_run)
            linked = with_changes(before, changes)
            if linked.metadata.owner_references:
                warn(
                    f"{subject} also has ownerReferences: the built-in collector still follows "
                    "them, and gcd keeps an object whose controller lives"
                )
            coverage.warn_of_gaps(catalog, [(kind, linked)])

    run_async(run())


def _one_name(words: list[str]) -> str:
    if len(words) > 2 or (len(words) == 2 and "/" in words[0] + words[1]):
        raise CommandError(
            "give one object, as KIND/NAME or as KIND NAME, and --owner KIND/NAME", BAD_USAGE
        )
    return "/".join(words)


def _parse_owner(text: str, catalog: Catalog, flag: str, default: str) -> tuple[Kind, Ref]:
    kind, owner = parse_target(text, catalog, flag or default)
    if flag and owner.namespace != flag:
        problem = f"is in {owner.namespace}" if kind.namespaced else "is cluster-scoped"
        raise CommandError(f"--owner-namespace says {flag}, but {owner} {problem}", BAD_USAGE)
    return kind, owner


def _report(subject: Ref, owner: Ref, meta: Meta, changes: Changes, dry_run: bool) -> None:
    state = "is already" if not changes else "would be" if dry_run else "is now"
    print(printable(f"{subject} {state} linked to {owner}"))
    for line in diff_lines(meta, changes):
        print(f"  {printable(line)}")
