"""What lists and watches hold in memory."""

import asyncio
import json
import tracemalloc

import pytest
from aiohttp import web

from gcd.core.model.catalog import Kind

POD = Kind("", "v1", "Pod", "pods", True)
MIB = 2**20


def pod(number, size):
    return {"metadata": {"name": str(number), "resourceVersion": "1"}, "data": "x" * size}


@pytest.fixture
def pods(serve, open_cluster):
    """`await pods(sizes)` gives a function that lists them all, and returns its pages' sizes."""

    async def start(sizes, *, pages=lambda query: True):
        async def handle(request):
            query = request.query
            start.asked.append(query)
            first = int(query.get("continue", 0))
            end = first + (int(query.get("limit", 0)) * pages(query) or len(sizes))
            metadata = {"resourceVersion": "1", "continue": str(end) if end < len(sizes) else ""}
            items = [pod(number, size) for number, size in enumerate(sizes[first:end], first)]
            listed = {"apiVersion": "v1", "kind": "PodList", "metadata": metadata, "items": items}
            return web.json_response(listed)

        async def read(**options):
            found, token = [], ""
            while not found or token:
                page = await cluster.list_page(POD, token=token, **{"full": True} | options)
                found.append([int(item.metadata.name) for item in page.items])
                token = page.next
            assert [number for page in found for number in page] == list(range(len(sizes)))
            return [[sizes[number] for number in page] for page in found]

        cluster = await open_cluster(await serve(handle))
        return read

    start.asked = []
    return start


async def test_small_objects_cost_no_extra_request(pods):
    read = await pods([2000] * 1200)
    for _ in range(2):
        assert list(map(len, await read(limit=500, not_older_than="1"))) == [500, 500, 200]
    assert [query.get("resourceVersion") for query in pods.asked] == ["1", None, None] * 2


@pytest.mark.parametrize("options", [{}, {"limit": 500}, {"limit": 500, "not_older_than": "1"}])
async def test_large_objects_overflow_one_page_and_are_remembered(pods, options):
    read = await pods([MIB // 2] * 40, pages=lambda query: "resourceVersion" not in query)
    pages = await read(**options) + await read(**options)
    assert max(map(sum, pages)) < 8 * MIB
    assert len(pods.asked) == len(pages) + 1 <= 30


async def test_pages_grow_again_after_a_run_of_large_objects(pods):
    pages = await (await pods([9 * MIB, *[MIB] * 10, *[100] * 3000]))(limit=500)
    assert all(sum(page) < 8 * MIB or len(page) == 1 for page in pages)
    assert len(pages[-2]) == 500 and len(pods.asked) < 30


async def test_a_server_that_cannot_page_is_still_read(pods):
    read = await pods([MIB] * 9, pages=lambda query: False)
    await read(limit=500)
    pods.asked.clear()
    assert (len(await read(limit=500)), len(pods.asked)) == (1, 1)


async def test_an_idle_watch_keeps_none_of_its_events(serve, open_cluster):
    event = json.dumps({"type": "ADDED", "object": pod(1, 200_000)}).encode() + b"\n"

    async def handle(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(event)
        await asyncio.Event().wait()

    cluster = await open_cluster(await serve(handle))
    watch = cluster.watch(POD, resource_version="1", seconds=600, full=True)
    tracemalloc.start()
    try:
        assert [len(await anext(watch)) for _ in range(2)] == [0, 1]
        idle = asyncio.ensure_future(anext(watch))
        await asyncio.sleep(0)
        ours = [tracemalloc.Filter(True, "*/gcd/kube/*"), tracemalloc.Filter(True, "*/streams.py")]
        held = sum(trace.size for trace in tracemalloc.take_snapshot().filter_traces(ours).traces)
    finally:
        tracemalloc.stop()
    idle.cancel()
    await asyncio.wait([idle])
    assert held < 50_000
