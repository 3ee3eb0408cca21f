"""What a healthy API server can't show, against small servers on loopback."""

import asyncio
import base64
import json
import ssl
import tempfile

import pytest
from aiohttp import web

from gcd import __version__
from gcd.core.model.catalog import Kind
from gcd.kube import cluster as calls
from gcd.kube import discovery, transport
from gcd.ports.cluster import ClusterError
from gcd.sandbox.certificates import self_signed
from gcd.sandbox.processes import reserved_port

POD = Kind("", "v1", "Pod", "pods", True)
BODY = {"kind": "Pod", "metadata": {"name": "a", "resourceVersion": "1"}}
EVENT = json.dumps({"type": "ADDED", "object": BODY}).encode() + b"\n"


async def echo(request):
    seen = {"url": request.raw_path, "body": await request.text(), **request.headers}
    return web.json_response(BODY | {"seen": seen})


async def whoami(request):
    return web.Response(text=request.headers["Authorization"])


async def hang(request):
    await asyncio.Event().wait()


async def silent_watch(request):
    await web.StreamResponse().prepare(request)
    await hang(request)


async def until_answer(cluster, expected):
    async with asyncio.timeout(60):
        while (answer := await cluster.request("GET", "/")) != expected:
            await asyncio.sleep(0.01)
    return answer


async def test_a_request_keeps_the_prefix_and_says_who_asks(serve, open_cluster):
    cluster = await open_cluster(await serve(echo) + "/k8s/c-1/", {"token": "abc"})
    seen = (await cluster.patch(POD, "n", "a", [])).body["seen"]
    assert seen["url"] == "/k8s/c-1/api/v1/namespaces/n/pods/a?fieldManager=gcd"
    assert (seen["User-Agent"], seen["Authorization"]) == (f"gcd/{__version__}", "Bearer abc")
    assert seen["Accept-Encoding"] == "identity"


async def test_bad_arguments_never_reach_the_server(serve, open_cluster):
    cluster = await open_cluster(await serve(echo))
    for call in (
        cluster.delete(POD, "n", "a", uid="", resource_version="1"),
        cluster.delete(POD, "n", "a", uid="u", resource_version=""),
        cluster.delete(POD, "n", "", uid="u", resource_version="1"),
        cluster.list_page(POD, ".."),
        cluster.create(POD, BODY),
        cluster.patch(POD, "n", "a", {"a": object()}),
        cluster.request("GET", "/a b\r\n"),
        cluster.request("GET", "/a/../b"),
        cluster.request("GET", "version"),
    ):
        with pytest.raises(ClusterError) as caught:
            await call
        assert caught.value.status == 400


@pytest.mark.parametrize("status", [302, 429, 503])
async def test_a_refusal_is_neither_followed_nor_retried(serve, open_cluster, status):
    asked = []

    async def refuse(request):
        asked.append(request.path)
        return web.Response(status=status, headers={"Location": "/b", "Retry-After": "4"})

    with pytest.raises(ClusterError, match="for GET /a") as caught:
        await (await open_cluster(await serve(refuse))).request("GET", "/a")
    assert (caught.value.status, caught.value.retry_after, asked) == (status, 4, ["/a"])


async def test_network_failures_name_the_server_and_the_cause(serve, open_cluster):
    with reserved_port() as port:
        cluster = await open_cluster(f"https://127.0.0.1:{port}")
        with pytest.raises(ClusterError, match=f"reach {cluster.server}: connection refused"):
            await cluster.discover()
    cluster = await open_cluster(await serve(hang))
    with pytest.raises(ClusterError, match=f"{cluster.server} within 0.05s") as caught:
        await cluster.request("GET", "/", timeout=0.05)
    assert caught.value.transient
    cluster = await open_cluster((await serve(echo)).replace("http", "https"))
    with pytest.raises(ClusterError, match=r"TLS to .* failed"):
        await cluster.discover()


async def test_the_servers_certificate_is_checked_as_configured(serve, open_cluster, tmp_path):
    certificate = self_signed(tmp_path, "server", "api.internal")
    url = await serve(echo, certificate.server_context())
    trusted = {"certificate_authority": "server.crt"}
    for settings in (
        trusted,
        trusted | {"tls_server_name": "api.internal"},
        {"insecure_skip_tls_verify": True},
    ):
        assert (await (await open_cluster(url, **settings)).get(POD, "n", "a")).metadata.name == "a"
    for settings in ({}, trusted | {"tls_server_name": "other.internal"}):
        with pytest.raises(ClusterError, match="its certificate was refused"):
            await (await open_cluster(url, **settings)).get(POD, "n", "a")


async def test_proxy_url_is_used_and_its_password_is_not_shown(serve, open_cluster):
    async def proxy(request):
        return web.Response(status=407) if request.method == "CONNECT" else await echo(request)

    proxy_url = (await serve(proxy)).replace("//", "//me:hunter2@")
    with reserved_port() as port:
        cluster = await open_cluster(f"http://127.0.0.1:{port}", proxy_url=proxy_url)
        assert "Proxy-Authorization" in (await cluster.get(POD, "n", "a", full=True)).body["seen"]
        cluster = await open_cluster(f"https://127.0.0.1:{port}", proxy_url=proxy_url)
        with pytest.raises(ClusterError, match=r"\d: the proxy answered 407$"):
            await cluster.discover()


async def test_client_certificates_rotate_and_leave_no_file(
    serve, open_cluster, tmp_path, monkeypatch, clock
):
    async def common_name(request):
        return web.Response(text=request.get_extra_info("peercert")["subject"][0][0][1])

    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    old, new = self_signed(tmp_path, "old"), self_signed(tmp_path, "new")
    tls = self_signed(tmp_path, "server").server_context()
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_verify_locations(cadata=old.path.read_text() + new.path.read_text())
    url = await serve(common_name, tls)
    inline = {
        "client-certificate-data": base64.encodebytes(old.path.read_bytes()).decode(),
        "client-key-data": base64.b64encode(old.key_path.read_bytes()).decode(),
    }
    for user in (inline, {"client-certificate": "old.crt", "client-key": "old.key"}):
        cluster = await open_cluster(url, user, certificate_authority="server.crt")
        assert await cluster.request("GET", "/") == b"old"
    new.path.replace(old.path)
    new.key_path.replace(old.key_path)
    clock[0] += 61
    assert await until_answer(cluster, b"new")
    assert not list((tmp_path / "temp").iterdir())


async def test_a_plugin_runs_again_near_expiry_and_after_it(serve, open_cluster, plugin, clock):
    start = clock[0]
    cluster = await open_cluster(
        await serve(whoami), plugin(start + 900, start + 1800, start + 4000)
    )
    clock[0] = start + 800
    assert (await cluster.request("GET", "/"), plugin.runs()) == (b"Bearer token-1", 1)
    clock[0] = start + 870
    assert await cluster.request("GET", "/") == b"Bearer token-1"  # not kept waiting
    await until_answer(cluster, b"Bearer token-2")
    clock[0] = start + 3000
    assert await cluster.request("GET", "/") == b"Bearer token-3"
    clock[0] = start + 5000
    for _ in range(3):
        with pytest.raises(ClusterError, match="plugin sh exited") as caught:
            await cluster.request("GET", "/")
        assert caught.value.transient
    assert plugin.runs() == 4


async def test_lasting_401s_share_one_reload_and_then_rest(serve, open_cluster, plugin, clock):
    async def only_the_third(request):
        return web.Response(status=200 if (await whoami(request)).text.endswith("3") else 401)

    cluster = await open_cluster(await serve(only_the_third), plugin(3e9, 3e9, 3e9))
    for _ in range(3):
        burst = [cluster.request("GET", "/") for _ in range(20)]
        assert {e.status for e in await asyncio.gather(*burst, return_exceptions=True)} == {401}
    assert plugin.runs() == 2
    clock[0] += 3
    assert (await cluster.request("GET", "/"), plugin.runs()) == (b"", 3)


async def test_open_watches_leave_connections_for_calls(serve, open_cluster, monkeypatch):
    async def handle(request):
        return await (silent_watch if "watch" in request.query else echo)(request)

    monkeypatch.setattr(transport, "CALL_CONNECTIONS", 2)
    cluster = await open_cluster(await serve(handle))
    watches = [cluster.watch(POD, resource_version="1", seconds=600) for _ in range(120)]
    assert await asyncio.gather(*map(anext, watches)) == [[]] * 120
    assert (await cluster.patch(POD, "n", "a", {})).metadata.name == "a"
    for watch in watches:
        await watch.aclose()


async def test_a_huge_event_arrives_and_a_flood_comes_in_bounded_batches(serve, open_cluster):
    async def flood(request):
        huge = json.dumps({"type": "MODIFIED", "object": BODY | {"data": "x" * 12_000_000}})
        return web.Response(body=huge.encode() + b"\n" + EVENT * 20_000)

    cluster = await open_cluster(await serve(flood))
    batches = [b async for b in cluster.watch(POD, resource_version="1", seconds=60, full=True)]
    assert len(batches[1][0].object.body["data"]) == 12_000_000
    assert sum(map(len, batches)) == 20_001
    assert max(map(len, batches)) <= transport.CHUNK_BYTES // len(EVENT) + 2


@pytest.mark.parametrize(
    ("ending", "cause"),
    [("cut", "lost the connection"), ("half", "not whole JSON"), ("html", "web page")],
)
async def test_a_watch_that_ends_badly_raises(serve, open_cluster, ending, cause):
    async def handle(request):
        response = web.StreamResponse(headers={"Content-Type": f"text/{ending}"})
        await response.prepare(request)
        await response.write(EVENT[:20])
        if ending == "cut":
            request.transport.close()
        return response

    cluster = await open_cluster(await serve(handle))
    with pytest.raises(ClusterError, match=cause):
        async for batch in cluster.watch(POD, resource_version="1", seconds=60):
            assert batch == []


@pytest.mark.parametrize("handler", [hang, silent_watch])
async def test_a_watch_that_outlives_its_time_raises(serve, open_cluster, monkeypatch, handler):
    monkeypatch.setattr(calls, "WATCH_OVERRUN", 0.2)
    cluster = await open_cluster(await serve(handler))
    with pytest.raises(ClusterError, match="no complete answer"):
        async for batch in cluster.watch(POD, resource_version="1", seconds=0):
            assert batch == []


def documents(by_path):
    async def handle(request):
        if request.path not in by_path:
            return web.Response(status=503)
        return web.json_response(by_path[request.path] or await hang(request))

    return handle


async def test_one_stale_version_makes_its_group_stale(serve, open_cluster):
    def version(name, freshness, *kinds):
        resources = [{"resource": k.lower(), "responseKind": {"kind": k}} for k in kinds]
        only_subresources = {"resource": "scaled", "responseKind": None}
        return {
            "version": name,
            "freshness": freshness,
            "resources": [*resources, only_subresources],
        }

    def root(group, *versions):
        item = {"metadata": {"name": group}, "versions": versions}
        return {"kind": "APIGroupDiscoveryList", "items": [item]}

    served = {
        "/api": root("", version("v1", "Current", "Pod")),
        "/apis": root("a.io", version("v2", "Current", "A"), version("v1", "Stale")),
    }
    cluster = await open_cluster(await serve(documents(served)))
    catalog = await cluster.discover()
    assert (set(catalog.kinds), catalog.stale_groups) == ({"Pod", "A.a.io"}, {"a.io"})
    for wrong in ({"kind": "Status"}, {"kind": "APIGroupDiscoveryList"}, {"items": []}):
        served["/apis"] = wrong
        with pytest.raises(ClusterError, match="not a discovery document"):
            await cluster.discover()


async def test_legacy_discovery_outlasts_failing_groups(serve, open_cluster, monkeypatch):
    def group(name, *versions):
        listed = [{"version": version} for version in versions]
        return {"name": name, "versions": listed, "preferredVersion": listed[-1]}

    def resources(*names):
        listed = [{"name": n, "kind": n.split("/")[-1].title(), "namespaced": True} for n in names]
        return {"resources": listed}

    monkeypatch.setattr(discovery, "GROUP_TIMEOUT", 2)
    groups = [group("a.io", "v1", "v2"), *(group(name, "v1") for name in ("down", "hung", "odd"))]
    served = {
        "/api": {"kind": "APIVersions", "versions": ["v1"]},
        "/api/v1": resources("pod", "pod/eviction"),
        "/apis": {"kind": "APIGroupList", "groups": groups},
        "/apis/a.io/v1": resources("both", "old"),
        "/apis/a.io/v2": resources("both"),
        "/apis/hung/v1": None,
        "/apis/odd/v1": {"kind": "Status"},
    }
    catalog = await (await open_cluster(await serve(documents(served)))).discover()
    assert {kind.id: (kind.version, kind.versions) for kind in catalog.kinds.values()} == {
        "Pod": ("v1", ("v1",)),
        "Both.a.io": ("v2", ("v2", "v1")),
        "Old.a.io": ("v1", ("v1",)),
    }
    assert catalog.stale_groups == {"down", "hung", "odd"}


async def test_discovery_with_no_groups_is_an_error(serve, open_cluster):
    served = {
        "/api": {"kind": "APIVersions", "versions": ["v1"]},
        "/api/v1": {"resources": []},
        "/apis": {"kind": "APIGroupDiscoveryList", "items": None},
    }
    with pytest.raises(ClusterError, match="lists no groups"):
        await (await open_cluster(await serve(documents(served)))).discover()
