"""`gcd pause`"""

from pathlib import Path
from typing import Annotated

import typer

from gcd.cli.options import ConfigPath, Context, HomeNamespace, Kubeconfig
from gcd.cli.session import require_config, run_async


def pause(
    config_path: ConfigPath = None,
    reason: Annotated[str, typer.Option("--reason", help="Why, for whoever looks next.")] = "",
    namespace: HomeNamespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Stop gcd's writes, until `gcd resume`."""
    where = run_async(set_pause(reason, config_path, namespace, kubeconfig, context))
    print(f"Paused, in {where}. To go on: gcd resume")


async def set_pause(
    reason: str | None,
    config_path: Path | None,
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> str:
    """Pause for a reason or, with None, resume. Return where that is stored."""
    config = require_config(config_path) if config_path else None

    from msgspec.structs import replace

    from gcd.cli.state import open_controls
    from gcd.core.model.state import Pause
    from gcd.kube.connect import connect

    async with connect(kubeconfig, context) as cluster:
        controls = await open_controls(config, cluster, namespace)
        clock = await cluster.clock()
        wanted = None if reason is None else Pause(clock(), reason[:500])
        await controls.update(lambda state: replace(state, pause=wanted))
        return controls.title
