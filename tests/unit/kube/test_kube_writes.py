"""A DELETE or PATCH goes out at once and only once, or not at all."""

import asyncio

import pytest
from aiohttp import TCPConnector, web

from gcd.kube import transport
from gcd.ports.cluster import ClusterError, NotSentError

pytestmark = pytest.mark.parametrize("method", ["DELETE", "PATCH"])

LATE = 0.6


@pytest.fixture
def server(serve):
    """Starts a server that notes each request's token. `answer` may change what it says."""

    async def start(answer=lambda request: 200):
        async def handle(request):
            start.seen.append(request.headers.get("Authorization", "").removeprefix("Bearer "))
            if request.path == "/slow":
                await asyncio.sleep(LATE)
            return web.Response(status=answer(request))

        return await serve(handle)

    start.seen = []
    return start


async def not_sent(call):
    with pytest.raises(NotSentError) as caught:
        await call
    assert caught.value.transient


async def test_a_401_renews_the_token_and_repeats_nothing(server, open_cluster, plugin, method):
    url = await server(lambda request: 401 if len(server.seen) % 2 else 200)
    cluster = await open_cluster(url, plugin(3e9, 3e9, 3e9))
    for _ in range(2):
        await not_sent(cluster.request(method, "/", body={}))
        await cluster.request(method, "/", body={})
    assert server.seen == ["token-1", "token-2", "token-2", "token-3"]


async def test_a_lasting_401_is_a_401(server, open_cluster, plugin, clock, method):
    cluster = await open_cluster(await server(lambda request: 401), plugin(3e9, 3e9, 3e9))
    await not_sent(cluster.request(method, "/", body={}))
    for _ in range(3):
        with pytest.raises(ClusterError, match="refused the credentials"):
            await cluster.request(method, "/", body={})
    assert plugin.runs() == 2


async def test_a_broken_connection_repeats_nothing(server, open_cluster, method):
    def answer(request):
        if len(server.seen) == 2:
            request.transport.abort()
        return 200

    cluster = await open_cluster(await server(answer))
    await cluster.request(method, "/", body={})
    with pytest.raises(ClusterError, match="lost the connection") as caught:
        await cluster.request(method, "/", body={})
    assert len(server.seen) == 2 and not isinstance(caught.value, NotSentError)


async def test_it_is_not_sent_after_waiting_for_a_plugin(
    server, open_cluster, plugin, clock, method
):
    user = plugin(clock[0] + 900, 3e9)
    user["exec"]["args"][1] += f"; [ $(wc -l < runs) = 1 ] || sleep {LATE}"
    cluster = await open_cluster(await server(), user)
    clock[0] += 1000
    await not_sent(cluster.request(method, "/", body={}))
    await cluster.request(method, "/", body={})
    assert server.seen == ["token-2"]


async def test_it_is_not_sent_after_waiting_for_the_pool(server, open_cluster, monkeypatch, method):
    monkeypatch.setattr(transport, "CALL_CONNECTIONS", 1)
    cluster = await open_cluster(await server())
    first = cluster.request(method, "/slow", body={})
    await asyncio.gather(first, not_sent(cluster.request(method, "/", body={})))
    assert len(server.seen) == 1


async def test_a_slow_link_makes_progress(server, open_cluster, monkeypatch, method):
    connect = TCPConnector._create_connection

    async def slowly(*args):
        await asyncio.sleep(LATE)
        return await connect(*args)

    monkeypatch.setattr(TCPConnector, "_create_connection", slowly)
    cluster = await open_cluster(await server())
    await not_sent(cluster.request(method, "/", body={}))
    assert not server.seen
    await asyncio.gather(cluster.request("GET", "/"), cluster.request(method, "/", body={}))
    assert len(server.seen) == 2
