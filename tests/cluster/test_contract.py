"""The Cluster port, on the simulator's server and on a real one, so that the two can't drift."""

import asyncio
from contextlib import AsyncExitStack, aclosing

import msgspec
import pytest

from gcd.core.model.catalog import Kind
from gcd.kube.connect import connect
from gcd.ports.cluster import ClusterError, NotFoundError
from gcd.ports.retry import retrying
from tests.simulator.cluster import MemoryCluster
from tests.simulator.objects import DEFINITIONS, new
from tests.simulator.server import Server, kind_named
from tests.simulator.store import Store

CONFIG_MAP = kind_named("ConfigMap")
WAIT = "example.com/wait"


class Site:
    """One kind, in an empty namespace of one of the two clusters."""

    def __init__(self, cluster, kind, namespace):
        self.cluster = cluster
        self.kind = kind
        self.namespace = namespace

    def create(self, name, **metadata):
        metadata |= {"name": name, "namespace": self.namespace}
        return self.cluster.create(self.kind, {"metadata": metadata})

    def get(self, name, **options):
        return self.cluster.get(self.kind, self.namespace, name, **options)

    def list(self, **options):
        return self.cluster.list_page(self.kind, self.namespace, **options)

    def patch(self, name, patch):
        return self.cluster.patch(self.kind, self.namespace, name, patch)

    def label(self, name, **labels):
        return self.patch(name, {"metadata": {"labels": labels}})

    def delete(self, obj, **changes):
        meta = obj.metadata
        judged = {"uid": meta.uid, "resource_version": meta.resource_version} | changes
        return self.cluster.delete(self.kind, self.namespace, meta.name, **judged)

    def watch(self, since, seconds=120, **options):
        options |= {"resource_version": since, "seconds": seconds}
        return aclosing(self.cluster.watch(self.kind, self.namespace, **options))

    async def events(self, since, count, **options):
        found = []
        async with self.watch(since, **options) as batches:
            assert await anext(batches) == []
            while len(found) < count:
                found += [event for event in await anext(batches) if event.type != "BOOKMARK"]
        return found


@pytest.fixture(scope="module")
def real_widget(api, unique):
    group = unique("contract") + ".example.com"
    api.install_crd(group, "Widget")
    return Kind(group, "v1", "Widget", "widgets", namespaced=True)


@pytest.fixture(params=["memory", "real"])
def real(request):
    return request.param == "real"


@pytest.fixture(params=["built-in", "custom"])
def place(request, real):
    """A kubeconfig, or None for the in-memory cluster; a kind; and a namespace."""
    custom, fixture = request.param == "custom", request.getfixturevalue
    if not real:
        return None, kind_named("Widget") if custom else CONFIG_MAP, "apps"
    kind = fixture("real_widget") if custom else CONFIG_MAP
    return str(fixture("plane").kubeconfig), kind, fixture("namespace")


@pytest.fixture
async def site(place):
    kubeconfig, kind, namespace = place
    if kubeconfig is None:
        store = Store(asyncio.get_running_loop().time)
        store.create(new(DEFINITIONS["Widget"]))
        yield Site(MemoryCluster(Server(store)), kind, namespace)
        return
    async with connect(kubeconfig, None) as cluster:
        yield Site(cluster, kind, namespace)


async def status_of(call):
    with pytest.raises(ClusterError) as caught:
        await call
    return "absent" if isinstance(caught.value, NotFoundError) else caught.value.status


def names(page):
    return [item.metadata.name for item in page.items]


async def test_discovery_lists_what_is_served(site):
    catalog = await site.cluster.discover()
    found = catalog.kinds[site.kind.id]
    assert (found.resource, found.version, found.namespaced) == (site.kind.resource, "v1", True)
    assert found.allows("get", "list", "watch", "patch", "delete")
    assert not catalog.kinds["Namespace"].namespaced


def metadata_of(found):
    """With managedFields decoded, as the order of their keys depends on the form of the answer."""
    return msgspec.structs.asdict(found.metadata) | {"managed_fields": found.managed_fields}


async def test_an_object_reads_back_whole_or_as_metadata(site):
    made = await site.create("a", labels={"k": "v"})
    assert made.metadata.uid and made.metadata.creation_timestamp
    brief, whole = await site.get("a"), await site.get("a", full=True)
    assert (metadata_of(brief), brief.body) == (metadata_of(made), None)
    assert whole.body == made.body
    assert (whole.body["apiVersion"], whole.body["kind"]) == (site.kind.api_version, site.kind.name)
    cached = await site.get("a", not_older_than=made.metadata.resource_version)
    assert metadata_of(cached) == metadata_of(made)
    assert await status_of(site.create("a")) == 409


async def test_only_a_missing_object_of_a_served_kind_is_absent(site):
    made = await site.create("a")
    assert await site.delete(made) is True
    for call in (site.get("a"), site.delete(made), site.label("a", k="v")):
        assert await status_of(call) == "absent"

    site.kind, site.namespace = Kind("unserved.example.com", "v1", "Tenant", "tenants", False), ""
    for call in (site.get("a"), site.list(), site.delete(made), site.events("1", 1)):
        assert await status_of(call) == 404


async def test_a_delete_needs_both_preconditions(site):
    first = await site.create("a")
    changed = await site.label("a", k="v")
    assert int(changed.metadata.resource_version) > int(first.metadata.resource_version)
    assert await status_of(site.delete(first)) == 409
    assert await site.delete(changed) is True
    second = await site.create("a")
    assert second.metadata.uid != first.metadata.uid
    assert await status_of(site.delete(second, uid=first.metadata.uid)) == 409
    assert metadata_of(await site.get("a")) == metadata_of(second)


async def test_a_merge_patch_is_conditional_and_may_change_nothing(site):
    first = (await site.create("a", labels={"k": "v", "other": "v"})).metadata
    assert (await site.label("a", k="v")).metadata.resource_version == first.resource_version
    second = (await site.label("a", k=None)).metadata
    assert second.labels == {"other": "v"}

    def patch(uid, version):
        conditions = {"uid": uid, "resourceVersion": version}
        return site.patch("a", {"metadata": {**conditions, "labels": {"other": None}}})

    assert await status_of(patch(first.uid, first.resource_version)) == 409
    assert await status_of(patch("another", first.resource_version)) == 409
    assert await status_of(patch("another", second.resource_version)) == 422
    assert (await patch(second.uid, second.resource_version)).metadata.labels is None


async def test_a_finalizer_keeps_an_object_until_it_is_removed(site):
    made = await site.create("a", finalizers=[WAIT])
    assert await site.delete(made) is False
    ending = await site.get("a")
    assert ending.metadata.deletion_timestamp
    assert await site.delete(ending) is False
    assert (await site.get("a")).metadata == ending.metadata
    assert await status_of(site.patch("a", {"metadata": {"finalizers": [WAIT, "a.b/c"]}})) == 422

    def release(expected):
        path = "/metadata/finalizers/0"
        test = {"op": "test", "path": path, "value": expected}
        return site.patch("a", [test, {"op": "remove", "path": path}])

    assert await status_of(release("example.com/other")) == 422
    await release(WAIT)
    assert await status_of(site.get("a")) == "absent"
    events = await site.events(made.metadata.resource_version, 2)
    assert [(e.type, e.object.metadata.finalizers) for e in events] == [
        ("MODIFIED", (WAIT,)),
        ("DELETED", (WAIT,)),
    ]


async def test_lists_select(site):
    for name, labels in {"a": {"k": "1"}, "b": {"k": "2", "j": "1"}, "c": {"j": "2"}}.items():
        await site.create(name, labels=labels)
    for selector, expected in {
        "k": "ab",
        "k=1": "a",
        "k=3": "",
        "j,k!=1": "bc",
        "j,!k": "c",
        "j in (1,2),k in (2)": "b",
        "j,k notin (2)": "c",
    }.items():
        assert names(await site.list(selector=selector)) == list(expected), selector
    assert names(await site.list(name="b")) == ["b"]
    assert await status_of(site.list(selector="k in (")) == 400


async def test_pages_share_one_snapshot(site):
    made = [await site.create(name, labels={"k": "v"}) for name in "cab"]
    first = await site.list(selector="k", limit=2)
    await site.delete(made[0])
    await site.create("d", labels={"k": "v"})
    last = await site.list(selector="k", limit=2, token=first.next)
    assert (names(first), names(last), last.next) == (["a", "b"], ["c"], "")
    assert last.resource_version == first.resource_version
    assert names(await site.list(selector="k")) == ["a", "b", "d"]


async def test_a_watch_resumes_from_a_list_and_follows_its_selector(site):
    await site.create("a", labels={"k": "old"})
    since = (await site.list()).resource_version
    changed = await site.label("a", k="new")
    left = await site.label("a", k=None)
    await site.create("unselected")
    back = await site.label("a", k="back")
    await site.delete(back)
    events = await site.events(since, 4, selector="k")
    assert [(e.type, e.object.metadata.labels["k"]) for e in events] == [
        ("MODIFIED", "new"),
        ("DELETED", "new"),
        ("ADDED", "back"),
        ("DELETED", "back"),
    ]
    versions = [event.object.metadata.resource_version for event in events]
    assert versions[:3] == [each.metadata.resource_version for each in (changed, left, back)]
    assert int(versions[3]) > int(versions[2])
    assert await site.events(versions[1], 2, selector="k") == events[2:]


async def test_a_watch_shows_changes_as_they_come(site):
    since = (await site.list()).resource_version
    coming = asyncio.create_task(site.events(since, 1, name="b", full=True))
    await site.create("a")
    await asyncio.sleep(0)
    made = await site.create("b")
    assert [(event.type, event.object.body) for event in await coming] == [("ADDED", made.body)]


async def test_a_watch_ends_on_time(site):
    async with site.watch((await site.list()).resource_version, 1, name="none") as batches:
        assert {event.type async for batch in batches for event in batch} <= {"BOOKMARK"}


# A built-in kind's history may reach back to the server's first version.
@pytest.mark.parametrize("place", ["custom"], indirect=True)
async def test_a_watch_from_too_long_ago_expires(site):
    await site.create("a")
    assert await status_of(site.events("1", 1)) == 410


async def test_writes_of_all_kinds_are_numbered_in_one_sequence(real, request):
    """gcd takes an unbroken range of events' versions to mean that it has missed no write."""
    async with AsyncExitStack() as stack:
        if real:
            plane = request.getfixturevalue("private_plane")()
            plane.api.install_crd("example.com", "Widget")
            cluster = await stack.enter_async_context(connect(str(plane.kubeconfig), None))
        else:
            store = Store(asyncio.get_running_loop().time)
            store.create(new(DEFINITIONS["Widget"]))
            cluster = MemoryCluster(Server(store))
        kinds = (await cluster.discover()).kinds
        sites = [Site(cluster, kinds[x], "default") for x in ("Secret", "Widget.example.com")]
        await retrying(sites[1].list)  # with a newer etcd, a new kind's first list may get a 429
        # The server's own writes, such as its Lease, may fall between; then try again.
        for attempt in range(10):
            name, listed = f"o{attempt}", [(await x.list()).resource_version for x in sites]
            for site in sites:
                await site.create(name)
                await site.delete(await site.label(name, k="v"))
            events = [await x.events(since, 3) for x, since in zip(sites, listed, strict=True)]
            versions = [int(each.object.metadata.resource_version) for x in events for each in x]
            if versions == [int(listed[0]) + step for step in range(1, 7)]:
                return
        pytest.fail(f"after a list at {listed}, six writes had the versions {versions}")
