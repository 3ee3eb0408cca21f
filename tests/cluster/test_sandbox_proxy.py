"""Each fault that the proxy injects looks to a client as it should."""

import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
import urllib3

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.proxy import Proxy


@pytest.fixture
def path(namespace):
    return f"/api/v1/namespaces/{namespace}/configmaps"


@pytest.fixture
def send(plane, proxy):
    def request(method, target, token=plane.admin.token, through=proxy):
        context = plane.certificate.client_context()
        address = urlsplit(through.url).netloc
        connection = http.client.HTTPSConnection(address, context=context, timeout=60)
        connection.request(method, target, headers={"Authorization": f"Bearer {token}"})
        return connection.getresponse()

    return request


@pytest.fixture
def create(api, namespace):
    return lambda name, **extra: api.create(bodies.config_map(name, namespace, **extra))


@pytest.fixture
def watch(api, send, path):
    def start():
        version = api.request("GET", path).json()["metadata"]["resourceVersion"]
        return send("GET", f"{path}?watch=1&resourceVersion={version}")

    return start


def next_name(stream):
    return json.loads(stream.readline())["object"]["metadata"]["name"]


def test_requests_are_recorded_and_carry_the_callers_credentials(plane, proxy, send, path):
    tokens = plane.admin.token, plane.new_user().token, "wrong"
    assert [send("GET", path, token).status for token in tokens] == [200, 403, 401]
    assert [request.status for request in proxy.seen("GET", "/configmaps$")] == [200, 403, 401]
    assert proxy.url in proxy.kubeconfig.read_text()


def test_a_rule_lasts_for_its_count_or_until_it_is_removed(proxy, send, path):
    proxy.on("GET", path, times=1).fail(429, retry_after=3)
    with proxy.on("GET", path).fail(404, text="404 page not found"):
        throttled, missing = send("GET", path), send("GET", path)
    assert throttled.headers["Retry-After"] == "3"
    assert json.load(throttled)["reason"] == "TooManyRequests"
    assert (missing.status, missing.read()) == (404, b"404 page not found")
    assert send("GET", path).status == 200


def test_a_rule_can_pick_one_page(proxy, send, create, path):
    for name in "abc":
        create(name)
    proxy.on(page=3, query={"limit": "^1$"}).fail(410)
    statuses, token = [], ""
    for _ in range(3):
        response = send("GET", f"{path}?limit=1&continue={token}")
        statuses.append(response.status)
        token = json.load(response)["metadata"].get("continue")
    assert statuses == [200, 200, 410]


def test_a_write_can_fail_before_or_after_it_takes_effect(api, proxy, send, create, path):
    refused, lost, cut = create("refused"), create("lost"), create("cut")
    proxy.on("DELETE", "/refused$").fail(500)
    proxy.on("DELETE", "/lost$").fail(500, forward=True)
    proxy.on("DELETE", "/cut$").cut(forward=True)
    assert [send("DELETE", f"{path}/{name}").status for name in ("refused", "lost")] == [500, 500]
    with pytest.raises(OSError):
        send("DELETE", f"{path}/cut")
    assert [api.exists(each) for each in (refused, lost, cut)] == [True, False, False]


def test_a_request_waits_for_a_callback_a_delay_and_a_release(proxy, send, create, path):
    proxy.on().before(lambda request: create("late"))
    proxy.on().delay(0.1)
    hang = proxy.on().hang()
    with ThreadPoolExecutor() as pool:
        response = pool.submit(send, "GET", f"{path}/late")
        hang.wait_hit()
        [request] = proxy.requests
        waited, forwarded = time.monotonic() - request.time, request.upstream_status
        hang.release()
        assert response.result().status == 200
    assert waited >= 0.1 and forwarded is None


def test_a_failed_callback_fails_the_test(plane, send, path):
    with pytest.raises(ZeroDivisionError), Proxy(plane) as second:
        second.on().before(lambda request: 1 / 0)
        send("GET", path, through=second)


def test_events_are_held_or_dropped(proxy, watch, create):
    stream = watch()
    hold = proxy.on(watch=True).hold()
    proxy.on().drop(lambda event: event["object"]["metadata"]["name"] == "dropped")
    create("held", data={"big": "x" * 900_000})
    create("dropped")
    create("last")
    hold.wait_hit(2)
    hold.release()
    assert [next_name(stream), next_name(stream)] == ["held", "last"]


def test_an_expired_watch_loses_its_held_events(proxy, watch, create):
    stream = watch()
    hold = proxy.on().hold()
    create("held")
    hold.wait_hit()
    proxy.expire_watches("/configmaps$")
    [event] = map(json.loads, stream.read().splitlines())
    assert (event["type"], event["object"]["code"]) == ("ERROR", 410)


def test_a_cut_watch_has_no_clean_end(proxy, watch):
    stream = watch()
    assert proxy.cut_watches() == 1
    with pytest.raises((http.client.IncompleteRead, OSError)):
        stream.read()


def test_a_silent_watch_stays_open_and_a_new_one_works(proxy, watch, create):
    silent = watch()
    proxy.silence_watches()
    fresh = watch()
    create("a")
    assert next_name(fresh) == "a"
    silent.fp.raw._sock.settimeout(0.2)
    with pytest.raises(TimeoutError):
        silent.readline()


def test_a_watch_is_forgotten_when_its_client_leaves(plane, proxy, path):
    with urllib3.PoolManager(ca_certs=str(plane.certificate.path)) as client:
        stream = client.request(
            "GET",
            f"{proxy.url}{path}?watch=1&resourceVersion=0",
            headers={"Authorization": f"Bearer {plane.admin.token}"},
            preload_content=False,
        )
        assert len(proxy.watches()) == 1
        stream.close()
    wait_until(lambda: not proxy.watches())
