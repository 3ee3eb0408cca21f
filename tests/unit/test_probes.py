"""`/healthz` answers while the engine's event loop is busy, and fails once that is stuck."""

import asyncio

import urllib3

from gcd.daemon import probes
from gcd.daemon.http import serving_apart
from gcd.sandbox.processes import reserved_port


async def test_healthz_tells_a_busy_event_loop_from_a_stuck_one(monkeypatch):
    async def scrape():
        return b"metrics"

    with reserved_port() as port:

        def get(path):
            """This call itself blocks the event loop."""
            return urllib3.request("GET", f"http://127.0.0.1:{port}{path}", retries=False)

        async with serving_apart(probes.health_app(lambda: False, scrape), f"127.0.0.1:{port}"):
            assert [get(path).status for path in ("/healthz", "/healthz", "/readyz")] == [
                200,
                200,
                503,
            ]
            monkeypatch.setattr(probes, "STUCK_AFTER", 0.0)
            assert get("/healthz").status == 503
            assert (await asyncio.to_thread(get, "/metrics")).data == b"metrics"
            assert get("/healthz").status == 200
