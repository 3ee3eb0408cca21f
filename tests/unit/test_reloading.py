import asyncio
import os
from contextlib import AsyncExitStack
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from gcd.daemon import reload
from gcd.daemon.lifecycle import Lifecycle
from gcd.daemon.reload import ConfigFile
from gcd.daemon.wiring import at_home
from gcd.policy.errors import ConfigError

HALF = "policies:\n- name: a\n  owner: gcd-labels\n  dependents:\n  - kind: Secret\n"
WHOLE = HALF + "    selector: tier=cache\n"


@pytest.fixture
def path(tmp_path):
    (file := tmp_path / "gcd.yaml").write_text(WHOLE)
    os.utime(file, (0, 0))
    return file


async def asked(source):
    source.ask()
    await source.until_due()
    return await source.reload()


async def test_half_of_a_file_that_is_rewritten_unchanged_is_not_loaded(path, monkeypatch):
    load = reload.load_config

    def load_in_mid_write(path):
        path.write_text(HALF)
        config = load(path)
        path.write_text(WHOLE)
        return config

    source = ConfigFile(path)
    with monkeypatch.context() as patched:
        patched.setattr(reload, "load_config", load_in_mid_write)
        with pytest.raises(ConfigError, match="still being written"):
            await asked(source)
    assert (await asked(source)).policies[0].dependents[0].selector == "tier=cache"


async def test_a_path_that_cannot_be_looked_up_is_only_a_bad_config(path):
    source = ConfigFile(path)
    path.unlink()
    path.symlink_to("x" * 300)  # fails as a closed folder does, but for root too
    with pytest.raises(ConfigError, match="can't read the config"):
        await asked(source)


async def test_a_null_in_a_path_is_only_a_bad_config(path):
    source = ConfigFile(path)
    path.write_text('journal: {path: "~a\\0"}')
    with pytest.raises(ConfigError, match="null"):
        await asked(source)


@pytest.mark.parametrize(("text", "reloads"), [(f"# a comment\n{WHOLE}", 0), (HALF, 1)])
async def test_only_a_changed_config_reaches_the_engine(path, text, reloads):
    source, engine = ConfigFile(path), Mock()
    engine.world.rules.config = at_home(source.load(), "home")
    cluster = SimpleNamespace(namespace="home")
    lifecycle = Lifecycle(engine, None, AsyncMock(), source, Mock(), AsyncExitStack(), cluster)
    path.write_text(text)
    source.ask()
    await source.until_due()
    assert await lifecycle._reload() is None
    assert engine.reload.call_count == reloads


async def test_a_reload_does_not_wait_for_the_first_sync(path):
    source, notifier, reloaded = ConfigFile(path), Mock(), asyncio.Event()
    engine = Mock(ready=asyncio.Event(), reload=lambda config: reloaded.set())
    engine.world.rules.config = source.load()
    cluster = SimpleNamespace(namespace="home")
    lifecycle = Lifecycle(engine, None, AsyncMock(), source, notifier, AsyncExitStack(), cluster)
    serving = asyncio.create_task(lifecycle._serve())
    path.write_text(HALF)
    source.ask()
    try:
        await asyncio.wait_for(reloaded.wait(), 5)
    finally:
        serving.cancel()
        await asyncio.gather(serving, return_exceptions=True)
    assert not notifier.mock_calls  # systemd must not hear READY yet
