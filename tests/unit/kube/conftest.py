"""Small servers on loopback, and clusters that are opened on them."""

import json
from contextlib import AsyncExitStack

import pytest
from aiohttp.test_utils import RawTestServer

from gcd.core.model.objects import format_time
from gcd.kube import credentials
from gcd.kube.connect import connect


@pytest.fixture
async def stack():
    async with AsyncExitStack() as opened:
        yield opened


@pytest.fixture
def serve(stack):
    async def start(handler, tls=None):
        server = RawTestServer(handler, host="127.0.0.1")
        await server.start_server(ssl=tls)
        stack.push_async_callback(server.close)
        return str(server.make_url(""))

    return start


@pytest.fixture
def open_cluster(stack, tmp_path, monkeypatch):
    monkeypatch.setenv("GCD_SERVICE_ACCOUNT_DIR", str(tmp_path))

    async def start(server, user=None, **settings):
        cluster = {key.replace("_", "-"): value for key, value in settings.items()}
        config = {
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": server, **cluster}}],
            "users": [{"name": "c", "user": user}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        return await stack.enter_async_context(connect(str(tmp_path / "config"), "c"))

    return start


@pytest.fixture
def clock(monkeypatch):
    now = [2e9]
    for name in ("time", "monotonic"):
        monkeypatch.setattr(credentials, name, lambda: now[0])
    return now


@pytest.fixture
def plugin(tmp_path):
    """A user whose plugin issues token-1, token-2 and so on, each valid until the given time."""

    def user(*times):
        for run, moment in enumerate(times, 1):
            status = {"token": f"token-{run}", "expirationTimestamp": format_time(moment)}
            (tmp_path / f"issue-{run}").write_text(json.dumps({"status": status}))
        script = f"cd {tmp_path}; echo >> runs; cat issue-$(($(wc -l < runs)))"
        return {"exec": {"apiVersion": "v1", "command": "sh", "args": ["-c", script]}}

    user.runs = lambda: len((tmp_path / "runs").read_text())
    return user
