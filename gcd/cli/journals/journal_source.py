"""Finding the journal that `history` or `restore` should read, and asking it."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from gcd.cli.access.session import SYSTEM_CONFIG
from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.journals.journal_config import read_config
from gcd.cli.journals.journal_pod import NoPodError, ask_pod, find_pod, named_pod
from gcd.cli.render.output import warn
from gcd.core.model.text import printable
from gcd.inspect.shell import Shell
from gcd.journal.queries import Answer, Query, answer
from gcd.journal.store import journal_path, open_journal
from gcd.policy import schema
from gcd.policy.errors import ConfigError
from gcd.ports.cluster import ClusterError

# Where the systemd units keep it, by their StateDirectory.
SYSTEM_JOURNAL = Path("/var/lib/gcd/journal.db")
# With a journal at hand, `history` waits this long for a cluster.
POD_PATIENCE = 10.0

Ask = Callable[[Query], Awaitable[Answer]]


@dataclass(frozen=True)
class Source:
    """The command's flags."""

    shell: Shell
    journal: str | None = None
    key_file: str | None = None
    in_cluster: bool = False
    gcd_pod: str | None = None

    @cached_property
    def config(self) -> schema.Config:
        """That of -c, or else that of the systemd units, if they are installed here."""
        if self.shell.config or not _has_system_config():
            return read_config(self.shell.config)
        return _system_config()

    def command(self, name: str, *words: str) -> str:
        """A `history` or a `restore` that reads the same journal."""
        own = {"journal": self.journal, "gcd-pod": self.gcd_pod}
        own |= {"key-file": self.key_file} if name == "restore" else {}
        flags = [f"--{flag}={value}" for flag, value in own.items() if value]
        return self.shell.gcd(name, *words, *flags, *["--in-cluster"] * self.in_cluster)


@asynccontextmanager
async def opened(source: Source, *, restoring: bool) -> AsyncIterator[Ask]:
    """Find the journal. Only a flag or a file on this machine may give a path or a bucket."""
    shell = source.shell
    only_pod = source.in_cluster or source.gcd_pod
    only_here = source.journal or source.key_file
    if only_pod and only_here:
        raise CommandError(
            "gcd's Pod has its own journal and key: drop --journal and --key-file", BAD_USAGE
        )
    config = source.config
    settings = overridden(config.journal, source)
    is_here = not only_pod and bool(
        source.journal or settings.s3 or not _is_missing(journal_path(settings))
    )
    # A journal that nobody named may be left from a trial, so the installed gcd's comes first.
    named = only_here or shell.config or os.environ.get("STATE_DIRECTORY")
    async with AsyncExitStack() as stack:
        ask = None
        if not (is_here and named) or (shell.gcd_namespace and not only_here):
            try:
                async with asyncio.timeout(POD_PATIENCE if is_here and not restoring else None):
                    ask = await _in_pod(stack, source, config, restoring)
            except (NoPodError, ClusterError, TimeoutError) as error:
                # While the server fails, nothing shows which journal a restore should trust.
                if restoring and is_here and isinstance(error, ClusterError):
                    raise
                _check_fallback(source, settings, is_here, error)
        if ask is None:
            if not source.journal and not shell.config:
                place = f"s3://{settings.s3.bucket}" if settings.s3 else journal_path(settings)
                _tell(f"reading the journal {place}")
            journal = await open_journal(settings, read_only=True)
            stack.push_async_callback(journal.close)
            ask = partial(answer, journal)
        yield ask


async def _in_pod(
    stack: AsyncExitStack, source: Source, config: schema.Config, restoring: bool
) -> Ask:
    shell = source.shell
    cluster = await stack.enter_async_context(shell.connect())
    namespace = shell.gcd_namespace or (config.instance.namespace if shell.config else None)
    if source.gcd_pod:
        pod = await named_pod(cluster, namespace, source.gcd_pod)
    else:
        pod = await find_pod(cluster, namespace, shell.gcd_name, restoring)
    _tell(f"reading the journal of Pod {pod.namespace}/{pod.name}")
    return partial(ask_pod, cluster, pod)


def _check_fallback(
    source: Source, settings: schema.Journal, is_here: bool, error: Exception
) -> None:
    """Raise, unless a journal on this machine may stand in for that of the Pod."""
    shell = source.shell
    if source.in_cluster or source.gcd_pod:
        raise error
    if shell.gcd_namespace and not (is_here and (shell.config or _has_system_config())):
        raise CommandError(str(error) or "the cluster does not answer") from None
    if not is_here:
        missing = f"there is no journal at {journal_path(settings)}; give -c or --journal"
        raise CommandError(f"{missing}\nand gcd's Pod could not be asked: {error}") from None


def _system_config() -> schema.Config:
    try:
        config = read_config(SYSTEM_CONFIG)
    except ConfigError as error:
        warn(f"going on without {SYSTEM_CONFIG}: {error}")
        config = schema.Config()
    settings = config.journal
    if settings.path or settings.s3 or _is_missing(SYSTEM_JOURNAL):
        return config
    placed = settings.model_copy(update={"path": str(SYSTEM_JOURNAL)})
    return config.model_copy(update={"journal": placed})


def _has_system_config() -> bool:
    return os.path.exists(SYSTEM_CONFIG)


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
