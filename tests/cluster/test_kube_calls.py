"""The adapter's calls on a real API server."""

import json
from contextlib import aclosing
from dataclasses import replace

import pytest

from gcd.core.model.catalog import Kind
from gcd.kube import discovery
from gcd.kube.connect import connect
from gcd.kube.paths import collection_path
from gcd.ports.cluster import ClusterError, NotFoundError
from gcd.sandbox import bodies
from gcd.sandbox.processes import reserved_port
from gcd.sandbox.waiting import wait_until

CONFIG_MAP = Kind("", "v1", "ConfigMap", "configmaps", True)
SECRET = Kind("", "v1", "Secret", "secrets", True)
CLUSTER_ROLE = Kind("rbac.authorization.k8s.io", "v1", "ClusterRole", "clusterroles", False)


@pytest.fixture
async def cluster(plane):
    async with connect(str(plane.kubeconfig), None) as opened:
        yield opened


@pytest.fixture(scope="module")
def widget(api, unique):
    group = unique("kube") + ".example.com"
    api.install_crd(group, "Widget", versions=["v1beta1", "v1"])
    return Kind(group, "v1", "Widget", "widgets", True)


async def failure_of(call):
    with pytest.raises(ClusterError) as caught:
        await call
    return caught.value


async def delete(cluster, kind, body, **changes):
    meta = body["metadata"]
    judged = {"uid": meta["uid"], "resource_version": meta["resourceVersion"]} | changes
    return await cluster.delete(kind, meta.get("namespace", ""), meta["name"], **judged)


async def test_both_kinds_of_discovery_agree(cluster, widget, monkeypatch):
    aggregated = await cluster.discover()
    monkeypatch.setattr(discovery, "_ACCEPT", "application/json")
    for catalog in (aggregated, await cluster.discover()):
        found = catalog.kinds[widget.id]
        assert (found.version, found.versions, found.namespaced) == ("v1", ("v1", "v1beta1"), True)
        assert catalog.resolve("cm") == aggregated.kinds["ConfigMap"]
        assert catalog.kinds["ConfigMap"].allows("watch", "delete")
        assert not catalog.kinds[CLUSTER_ROLE.id].namespaced
        assert not catalog.candidates("Scale")


@pytest.mark.parametrize("full", [False, True])
async def test_lists_page_and_select(cluster, api, namespace, full):
    for n in range(5):
        api.create(bodies.config_map(f"c{n}", namespace, labels={"odd": str(n % 2)}))
    first = await cluster.list_page(CONFIG_MAP, namespace, limit=3, full=full)
    last = await cluster.list_page(
        CONFIG_MAP, namespace, limit=3, full=full, token=first.next, not_older_than="1"
    )
    assert [o.metadata.name for o in first.items + last.items] == [f"c{n}" for n in range(5)]
    assert not last.next
    body = first.items[0].body
    assert (body["apiVersion"], body["kind"]) == ("v1", "ConfigMap") if full else body is None
    for options, names in [
        ({"selector": "odd in (1), !x"}, ["c1", "c3"]),
        ({"name": "c2", "not_older_than": first.resource_version}, ["c2"]),
        ({"name": "c2,metadata.name=c2"}, []),
    ]:
        page = await cluster.list_page(CONFIG_MAP, namespace, full=full, **options)
        assert [o.metadata.name for o in page.items] == names


async def test_an_odd_name_survives_every_call(cluster, unique):
    name = unique("a:b c?d#e,f=g&é+")
    created = await cluster.create(CLUSTER_ROLE, {"metadata": {"name": name}})
    assert (await cluster.get(CLUSTER_ROLE, "", name)).metadata == created.metadata
    assert len((await cluster.list_page(CLUSTER_ROLE, name=name)).items) == 1
    assert await delete(cluster, CLUSTER_ROLE, created.body)


async def test_only_one_of_the_three_404s_proves_absence(cluster, widget, namespace):
    for kind, absent in [
        (CONFIG_MAP, True),
        (widget, True),
        (Kind("events.k8s.io", "v1", "Event", "events", True), True),
        (replace(CONFIG_MAP, plural="nothings"), False),  # a Status with no details
        (replace(CLUSTER_ROLE, namespaced=True), False),
        (replace(widget, version="v9"), False),  # plain text
        (replace(widget, group="nowhere.example.com"), False),
        (replace(widget, namespaced=False), False),
    ]:
        for call in (
            cluster.get(kind, namespace, "a"),
            cluster.patch(kind, namespace, "a", {}),
            cluster.delete(kind, namespace, "a", uid="u", resource_version="1"),
        ):
            error = await failure_of(call)
            assert (error.status, isinstance(error, NotFoundError)) == (404, absent), (kind, error)


async def test_a_delete_needs_what_was_judged(cluster, api, namespace):
    body = api.create(bodies.config_map("a", namespace))
    for change in ({"uid": "another"}, {"resource_version": "1"}):
        assert (await failure_of(delete(cluster, CONFIG_MAP, body, **change))).status == 409
    assert api.exists(body)


async def test_a_delete_tells_gone_from_terminating(cluster, api, namespace, widget):
    catalog = await cluster.discover()
    scheduled = bodies.pod("scheduled", namespace)
    scheduled["spec"]["nodeName"] = "node"
    custom = {"apiVersion": widget.api_version, "kind": "Widget"}
    for body, gone in [
        (bodies.config_map("plain", namespace), True),
        (bodies.service_account("returned-whole", namespace), True),
        (bodies.pod("pending", namespace), True),
        (bodies.job("would-orphan-by-default", namespace), True),
        (custom | {"metadata": {"name": "custom", "namespace": namespace}}, True),
        (bodies.config_map("held", namespace, finalizers=["example.com/hold"]), False),
        (bodies.pod("held", namespace, finalizers=["example.com/hold"]), False),
        (scheduled, False),
        (bodies.namespace(f"{namespace}-2", spec={"finalizers": ["example.com/hold"]}), False),
    ]:
        kind = widget if body["kind"] == "Widget" else catalog.resolve(body["kind"])
        assert await delete(cluster, kind, api.create(body)) == gone, body
        assert api.exists(body) != gone


async def test_patches_of_both_styles(cluster, api, namespace):
    api.create(bodies.config_map("a", namespace, data={"j": "u"}))
    merged = await cluster.patch(CONFIG_MAP, namespace, "a", {"data": {"k": "v"}})
    assert "gcd" in [entry["manager"] for entry in merged.body["metadata"]["managedFields"]]
    steps = [{"op": "test", "path": "/data/k", "value": "v"}, {"op": "remove", "path": "/data"}]
    assert "data" not in (await cluster.patch(CONFIG_MAP, namespace, "a", steps)).body
    assert (await failure_of(cluster.patch(CONFIG_MAP, namespace, "a", steps))).status == 422


@pytest.mark.parametrize("full", [False, True])
async def test_a_watch_follows_an_object_of_megabytes(cluster, api, namespace, full):
    page = await cluster.list_page(CONFIG_MAP, namespace)
    watch = cluster.watch(
        CONFIG_MAP, namespace, resource_version=page.resource_version, seconds=120, full=full
    )
    text = "<" * 900_000  # six bytes each, as the server writes JSON
    async with aclosing(watch):
        assert await anext(watch) == []
        api.delete(api.create(bodies.config_map("big", namespace, data={"k": text})))
        events = []
        while len(events) < 2:
            events += [event for event in await anext(watch) if event.type != "BOOKMARK"]
    assert [event.type for event in events] == ["ADDED", "DELETED"]
    assert events[0].object.body["data"]["k"] == text if full else events[0].object.body is None


async def test_a_watch_from_before_its_kind_was_cached_has_expired(cluster, widget):
    await cluster.list_page(widget)
    with pytest.raises(ClusterError) as caught:
        async for batch in cluster.watch(widget, resource_version="1", seconds=30):
            assert batch == []
    assert caught.value.status == 410


async def test_the_server_quotes_a_secret_and_the_error_does_not(cluster, api, namespace):
    api.create(bodies.secret("a", namespace, stringData={"k": "hunter2"}))
    breaking = [{"op": "add", "path": "/type", "value": 5}]
    quoted = api.request(
        "PATCH",
        f"{collection_path(SECRET, namespace)}/a",
        breaking,
        headers={"Content-Type": "application/json-patch+json"},
        check=False,
    )
    assert b"aHVudGVyMg" in quoted.data
    error = await failure_of(cluster.patch(SECRET, namespace, "a", breaking))
    assert error.status == 422 and "aHVudGVyMg" not in str(error)
    again = await failure_of(cluster.create(SECRET, bodies.secret("a", namespace)))
    assert 'secrets "a" already exists' in str(again)


async def test_other_requests(cluster, api, namespace):
    assert json.loads(await cluster.request("GET", "/version"))["major"] == "1"
    body = bodies.config_map("dry", namespace)
    path = collection_path(CONFIG_MAP, namespace)
    assert b'"uid"' in await cluster.request("POST", path, query={"dryRun": "All"}, body=body)
    assert not api.exists(body)


@pytest.mark.parametrize("full", [False, True])
async def test_a_deeply_nested_object_stops_no_call(cluster, api, namespace, widget, full):
    before = (await cluster.list_page(widget, namespace)).resource_version
    head = {"apiVersion": widget.api_version, "kind": "Widget"}
    api.create(head | {"metadata": {"name": "plain", "namespace": namespace}})
    top = json.dumps(head | {"metadata": {"name": "deep", "finalizers": ["example.com/hold"]}})
    body = top[:-1] + ',"spec":' + '{"a":' * 3000 + '"tls"' + "}" * 3001
    await cluster.request("POST", collection_path(widget, namespace), body=body.encode())
    try:
        page = await cluster.list_page(widget, namespace, full=full)
        watch = cluster.watch(widget, namespace, resource_version=before, seconds=60, full=full)
        watched = []
        async with aclosing(watch):
            while len(watched) < 2:
                watched += [e.object for e in await anext(watch) if e.type == "ADDED"]
        for found in (page.items, watched):
            assert {o.metadata.name: o.too_deep for o in found} == {"deep": True, "plain": False}
        deep = await cluster.get(widget, namespace, "deep", full=True)
        assert '["a", "tls"]' in json.dumps(deep.body["spec"])
        assert not await delete(cluster, widget, deep.body)
    finally:
        await cluster.patch(widget, namespace, "deep", {"metadata": {"finalizers": None}})


async def test_a_dead_conversion_webhook_breaks_its_kind(cluster, api, namespace, unique):
    group = unique("kube") + ".example.com"
    crd = api.install_crd(group, "Gadget", versions=["v1", "v2"])
    api.create(bodies.resource(f"{group}/v1", "Gadget", "a", namespace))
    gadget = Kind(group, "v2", "Gadget", "gadgets", True)
    with reserved_port() as port:
        client = {"url": f"https://127.0.0.1:{port}"}
        webhook = {"conversionReviewVersions": ["v1"], "clientConfig": client}
        api.patch(crd, {"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}})
        try:
            path = collection_path(gadget, namespace)
            wait_until(lambda: api.request("GET", f"{path}/a", check=False).status == 500)
            for call in (
                cluster.get(gadget, namespace, "a"),
                cluster.list_page(gadget, namespace, limit=500),
            ):
                assert (await failure_of(call)).broken_kind
        finally:
            api.patch(crd, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
            api.delete(crd)


async def test_large_objects_come_in_small_pages(cluster, api, namespace):
    data = {"k": "<" * 200_000}  # six bytes each, as the server writes JSON
    made = api.create_many(bodies.config_map(f"c{n:02}", namespace, data=data) for n in range(12))
    # At the version 0 the server ignores `limit`.
    page = await cluster.list_page(CONFIG_MAP, namespace, full=True, limit=500, not_older_than="0")
    pages = [page.items]
    while page.next:
        page = await cluster.list_page(CONFIG_MAP, namespace, full=True, limit=500, token=page.next)
        pages.append(page.items)
    for body in made:
        api.delete(body)
    assert [o.metadata.name for items in pages for o in items] == [f"c{n:02}" for n in range(12)]
    assert max(map(len, pages)) <= 6
