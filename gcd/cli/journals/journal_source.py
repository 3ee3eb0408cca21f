"""Finding the journal that `history` or `restore` should read, and asking it."""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.render.output import warn
from gcd.core.model.text import printable
from gcd.inspect.shell import Shell
from gcd.journal.queries import Answer, Query, answer
from gcd.journal.store import journal_path, open_journal
from gcd.policy import schema
from gcd.policy.errors import ConfigError
from gcd.policy.loader import load_config
from gcd.ports.cluster import ClusterError


@dataclass(frozen=True)
class Source:
    """The command's flags."""

    shell: Shell
    journal: str | None = None
    key_file: str | None = None
    in_cluster: bool = False
    gcd_pod: str | None = None


async def ask(source: Source, query: Query) -> Answer:
    remote = source.in_cluster or source.shell.gcd_namespace or source.gcd_pod
    if remote and (source.journal or source.key_file):
        raise CommandError(
            "gcd's Pod has its own journal and key: drop --journal and --key-file", BAD_USAGE
        )
    config = read_config(source.shell.config)
    settings = overridden(config.journal, source)
    if not remote and (source.journal or settings.s3 or not _is_missing(journal_path(settings))):
        if not source.journal and not source.shell.config:
            _tell(f"reading the journal {journal_path(settings)}")
        return await ask_here(settings, query)

    from gcd.cli.journals.journal_pod import ask_pod, find_pod

    try:
        async with source.shell.connect() as cluster:
            namespace = source.shell.gcd_namespace or config.instance.namespace
            pod = await find_pod(cluster, namespace, source.gcd_pod, query.purpose != "history")
            _tell(f"reading the journal of Pod {pod.namespace}/{pod.name}")
            return await ask_pod(cluster, pod, query)
    except (ClusterError, CommandError) as error:
        if remote:
            raise
        missing = f"there is no journal at {journal_path(settings)}; give -c or --journal"
        raise CommandError(f"{missing}\nand gcd's Pod could not be asked: {error}") from None


async def ask_here(settings: schema.Journal, query: Query) -> Answer:
    journal = await open_journal(settings, read_only=True)
    try:
        return await answer(journal, query)
    finally:
        await journal.close()


def read_config(path: Path | None) -> schema.Config:
    if path is None:
        return schema.Config()
    try:
        return load_config(path)
    except ConfigError:
        # A running gcd outlives a bad edit of its config, and so must the way to its journal.
        with suppress(ConfigError, OSError):
            if journal := _journal_section(path):
                warn(f"{path} has faults, so only its journal section is used")
                return schema.Config(journal=journal)
        raise


def _journal_section(path: Path) -> schema.Journal | None:
    from gcd.policy.document import MAX_BYTES, Table, parse_document
    from gcd.policy.reader import Reader

    with path.open("rb") as file:
        document = parse_document(file.read(MAX_BYTES + 1), str(path))
    section = document.get("journal") if isinstance(document, Table) else None
    journal = Reader().section(schema.Journal, section) if isinstance(section, Table) else None
    if journal is None:
        return None
    paths = {"path": journal.path, "key_file": journal.key_file}
    placed = {key: str(path.parent / os.path.expanduser(p)) for key, p in paths.items() if p}
    return journal.model_copy(update=placed)


def overridden(settings: schema.Journal, source: Source) -> schema.Journal:
    changes: dict[str, object] = {"key_file": source.key_file or settings.key_file}
    if source.journal and source.journal.startswith("s3://"):
        bucket, slash, prefix = source.journal.removeprefix("s3://").partition("/")
        place = {"bucket": bucket} | ({"prefix": prefix} if slash else {})
        changes |= {"path": None, "s3": schema.S3Journal.model_validate(place)}
    elif source.journal:
        changes |= {"path": source.journal, "s3": None}
    return settings.model_copy(update=changes)


def _is_missing(path: Path) -> bool:
    """A journal that this user may not read is not missing: opening it will say so."""
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _tell(message: str) -> None:
    print(printable(message), file=sys.stderr)
