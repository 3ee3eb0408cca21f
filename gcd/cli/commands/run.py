"""`gcd run`"""

import signal
import sys
from enum import StrEnum
from importlib import import_module
from typing import Annotated

import typer

from gcd.cli.arguments.options import ConfigPath, Context, Kubeconfig
from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.event_loop import run_async
from gcd.daemon.signals import exit_on_signals


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class LogFormat(StrEnum):
    AUTO = "auto"
    TEXT = "text"
    JSON = "json"


def run(
    config_path: ConfigPath = None,
    once: Annotated[bool, typer.Option("--once", help="Do what is due, and exit.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Force report mode.")] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    log_level: Annotated[
        LogLevel, typer.Option(envvar="GCD_LOG_LEVEL", case_sensitive=False, help="What to log.")
    ] = LogLevel.INFO,
    log_format: Annotated[
        LogFormat,
        typer.Option(envvar="GCD_LOG_FORMAT", help="By default text on a terminal, else JSON."),
    ] = LogFormat.AUTO,
) -> None:
    """Watch the cluster, and collect what the policies name."""
    exit_on_signals(once)
    _import_structlog_alone()

    from gcd.daemon.reload import ConfigFile

    if config_path is None:
        raise CommandError("no config: give -c FILE, or set GCD_CONFIG", BAD_USAGE)
    source = ConfigFile(config_path, dry_run=dry_run)
    config = source.load()

    from gcd.daemon.daemon import serve
    from gcd.daemon.http import ListenError
    from gcd.telemetry.logs import configure_logs

    configure_logs(log_level, log_format)
    try:
        failures = run_async(serve(config, source, kubeconfig, context, once))
    except ListenError as error:
        raise CommandError(str(error)) from None
    finally:
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
    if failures:
        raise CommandError("\n".join(failures))


def _import_structlog_alone() -> None:
    """Import structlog so that it finds neither rich nor greenlet.

    With them it takes 5 MiB more, and rich's tracebacks show locals, which may hold a Secret.
    """
    hidden = [name for name in ("rich", "greenlet") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    import_module("structlog")
    for name in hidden:
        del sys.modules[name]
