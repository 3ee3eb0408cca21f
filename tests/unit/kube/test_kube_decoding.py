"""Paths, answers and refusals, with no server."""

import json
import random
from dataclasses import replace
from email.utils import formatdate
from time import time
from urllib.parse import unquote

import pytest

from gcd.core.model.catalog import Kind
from gcd.kube import decoding
from gcd.kube.decoding import EventDecoder, decode_object, decode_page, is_gone
from gcd.kube.errors import parse_status, refusal
from gcd.kube.paths import collection_path, name_selector, object_path, with_query
from gcd.ports.cluster import ClusterError, NotFoundError, UnwatchableError

POD = Kind("", "v1", "Pod", "pods", True)
TENANT = Kind("example.com", "v1", "Tenant", "tenants", False)
POD_LIST = {"apiVersion": "v1", "kind": "PodList", "metadata": {"resourceVersion": "7"}}


def encoded(document):
    return document if isinstance(document, bytes) else json.dumps(document).encode()


def pod(name="a", **metadata):
    return {"kind": "Pod", "metadata": {"name": name, "resourceVersion": "1", **metadata}}


def line(body, event="ADDED"):
    return encoded({"type": event, "object": body}) + b"\n"


def refused(code, method="GET", path="/p", options=None, **status):
    parsed = parse_status(encoded({"kind": "Status", **status}))
    return refusal(method, path, code, parsed, **options or {})


def test_paths_follow_the_scope():
    assert object_path(POD, "n", "a") == "/api/v1/namespaces/n/pods/a"
    assert collection_path(POD) == "/api/v1/pods"
    assert object_path(TENANT, "n", "a") == "/apis/example.com/v1/tenants/a"


@pytest.mark.parametrize("bad", ["", ".", "..", "../x", "a/b", "a%2Fb", "\ud800"])
def test_a_name_that_could_change_the_path_is_refused(bad):
    for build, arguments in [
        (object_path, (POD, "n", bad)),
        (object_path, (POD, bad, "a")),
        (name_selector, (bad,)),
    ]:
        with pytest.raises(ClusterError) as caught:
            build(*arguments)
        assert caught.value.status == 400


def test_any_other_name_stays_one_segment():
    chance = random.Random(1)
    for _ in range(500):
        name = "x" + "".join(chance.choices("a:?#& +=,\\\n\r\0é;.", k=6))
        *_, plural, last = object_path(POD, "n", name).split("/")
        assert (plural, unquote(last)) == ("pods", name)
        assert not set(last) & set("?#& \n\r\0")


def test_selectors_and_queries_are_escaped():
    assert name_selector("a,b=c\\") == r"metadata.name=a\,b\=c\\"
    assert with_query("/p", {"a": "x&y=+", "b": "", "c": 0}) == "/p?a=x%26y%3D%2B&c=0"


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    "answer",
    [
        b"",
        b"<html>Sign in</html>",
        b"[]",
        encoded(POD_LIST | {"items": [pod()]})[:-5],
        encoded(POD_LIST)[:-1] + b',"items":[{"a":' + b"[" * 200_000,
        {"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Success"},
        POD_LIST,
        POD_LIST | {"items": [], "metadata": {}},
        POD_LIST | {"items": [], "kind": "SecretList"},
        POD_LIST | {"items": [pod(), {}]},
        POD_LIST | {"items": [pod(), pod("")]},
        POD_LIST | {"items": [pod(), pod(labels={"a": 1})]},
    ],
    ids=lambda answer: str(answer)[-30:],
)
def test_a_page_of_the_wrong_shape_is_never_a_short_list(answer, full):
    with pytest.raises(ClusterError, match="not a list of pods") as caught:
        decode_page(encoded(answer), POD, full=full)
    assert caught.value.transient


def test_unusual_but_honest_pages_are_accepted():
    assert decode_page(encoded(POD_LIST | {"items": None}), POD, full=False).items == []
    computed = replace(POD, verbs=frozenset({"list"}))
    unversioned = POD_LIST | {"metadata": {}, "items": [pod()]}
    assert len(decode_page(encoded(unversioned), computed, full=False).items) == 1
    renamed = POD_LIST | {"apiVersion": "example.com/v1", "kind": "Tenancy", "items": []}
    assert decode_page(encoded(renamed), TENANT, full=True).resource_version == "7"


def test_a_field_called_body_is_not_taken_for_the_whole_object():
    answer = encoded(pod() | {"body": {"spec": {}}})
    assert decode_object(answer, POD, "a", full=False).body is None


@pytest.mark.parametrize("answer", [pod("b"), {"kind": "Status", "metadata": {}}, b"ok"])
@pytest.mark.parametrize("full", [False, True])
def test_another_object_is_not_the_one_asked_for(answer, full):
    with pytest.raises(ClusterError, match="not the Pod"):
        decode_object(encoded(answer), POD, "a", full=full)


@pytest.mark.parametrize("answer", [b"", b"{}", pod("b"), {"kind": "Status", "status": "Failure"}])
def test_an_unclear_answer_to_a_delete_is_not_success(answer):
    with pytest.raises(ClusterError, match="deleting a Pod"):
        is_gone(encoded(answer), POD, "a")


@pytest.mark.parametrize("full", [False, True])
def test_events_are_the_same_however_the_stream_is_cut(full):
    names = [f"p{n}" for n in range(40)]
    stream = b"".join(line(pod(name, annotations={"a": "x\ny"})) for name in names)
    chance = random.Random(2)
    for _ in range(50):
        decoder, seen, at = EventDecoder(POD, "/p", full=full), [], 0
        while at < len(stream):
            size = chance.choice([1, 7, 150, 1000])
            for batch in decoder.feed(stream[at : at + size]):
                seen += [event.object.metadata.name for event in batch]
            at += size
        assert seen == names


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    ("bad", "status"),
    [
        (line({"kind": "Status", "metadata": {}, "code": 410}, "ERROR"), 410),
        (line({}, "ERROR"), 500),
        (line(pod(labels=[])), 502),
        (line(pod("")), 502),
        (line(pod(), "RENAMED"), 502),
        (b"404 page not found\n", 502),
    ],
)
def test_a_bad_event_ends_the_watch_after_those_before_it(bad, status, full):
    batches = EventDecoder(POD, "/p", full=full).feed(line(pod("a")) + bad + line(pod("b")))
    assert [event.object.metadata.name for event in next(batches)] == ["a"]
    with pytest.raises(ClusterError) as caught:
        next(batches)
    assert caught.value.status == status


def test_a_line_with_no_end_is_refused(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_EVENT_BYTES", 2**20)
    decoder = EventDecoder(POD, "/p", full=False)
    assert list(decoder.feed(b"x" * 2**20)) == []
    with pytest.raises(ClusterError, match="over 1 MiB"):
        list(decoder.feed(b"x"))


@pytest.mark.parametrize(
    ("details", "absent"),
    [
        ({"name": "a", "kind": "tenants", "group": "example.com"}, True),
        ({"name": "a", "kind": "Tenant"}, True),
        ({"name": "a"}, True),
        ({}, False),
        ({"name": "b", "kind": "tenants"}, False),
        ({"name": "a", "kind": "namespaces"}, False),
        ({"name": "a", "kind": "tenants", "group": "other.com"}, False),
        ({"name": "a", "causes": [{"reason": "UnexpectedServerResponse"}]}, False),
    ],
)
def test_only_a_404_that_names_the_object_proves_absence(details, absent):
    error = refused(404, options={"target": (TENANT, "a")}, reason="NotFound", details=details)
    assert (isinstance(error, NotFoundError), error.status) == (absent, 404)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("3", 3), ("99999", 60), ("9" * 400, 60), ("-1", 0), ("nan", 0), ("soon", 0), ("", 0)],
    ids=lambda value: str(value)[:8],
)
def test_retry_after_is_bounded(header, seconds):
    assert refused(429, options={"retry_after": header}).retry_after == seconds


def test_retry_after_may_be_a_date_or_in_the_status():
    assert refused(429, options={"retry_after": formatdate(time() + 3600, usegmt=True)}).retry_after
    assert refused(429, details={"retryAfterSeconds": 2}).retry_after == 2


def test_a_message_is_one_short_line_without_the_token():
    message = "\x1b[2J\nBearer t0ps3cr3t" + "x" * 5000
    text = str(refused(403, options={"token": "t0ps3cr3t"}, message=message))
    assert text.isprintable() and len(text) < 800
    assert "Bearer [token]" in text


def test_a_webhook_is_named_but_not_quoted_about_a_secret():
    message = 'admission webhook "guard.example.com" denied the request: hunter2 is weak'
    of_secret = str(refused(400, "DELETE", "/api/v1/namespaces/n/secrets/a", message=message))
    assert "guard.example.com" in of_secret and "hunter2" not in of_secret
    assert message in str(refused(400, "DELETE", object_path(POD, "n", "secrets"), message=message))


def test_a_list_with_no_version_is_the_kinds_own_fault():
    with pytest.raises(UnwatchableError) as caught:
        decode_page(encoded(POD_LIST | {"metadata": {}, "items": [pod()]}), POD, full=False)
    assert caught.value.broken_kind


DEAD_WEBHOOK = "conversion webhook for example.com/v1, Kind=Tenant failed: connection refused"


@pytest.mark.parametrize(
    ("code", "status", "broken"),
    [
        (500, {"message": DEAD_WEBHOOK}, True),
        (429, {"message": f"storage is (re)initializing: failed to list: {DEAD_WEBHOOK}"}, True),
        (500, {"reason": "StorageReadError"}, True),
        (429, {"message": "storage is (re)initializing"}, False),
        (429, {"message": "Too many requests, please try again later."}, False),
        (500, {"message": "etcdserver: leader changed"}, False),
        (400, {"message": f"admission webhook denied the request: {DEAD_WEBHOOK}"}, False),
    ],
)
def test_only_a_kinds_own_lasting_fault_breaks_it(code, status, broken):
    assert refused(code, **status).broken_kind == broken
    event = line({"kind": "Status", "code": code, **status}, "ERROR")
    with pytest.raises(ClusterError) as caught:
        list(EventDecoder(TENANT, "/p", full=False).feed(event))
    assert caught.value.broken_kind == broken


def deep_pod(name, **metadata):
    """Strings that look like brackets, and a name at the bottom of 3,000 levels."""
    bottom = b'["]}\\\\", "\\"{[", 1, null, {"secretName": "tls"}]'
    spec = b'{"a":[' * 1500 + bottom + b"]}" * 1500
    return encoded(pod(name, **metadata))[:-1] + b',"spec":' + spec + b',"after":{"b":1}}'


def test_an_object_too_deep_to_decode_keeps_its_top_and_its_strings():
    found = decode_object(deep_pod("a"), POD, "a", full=True)
    assert (found.too_deep, found.body["after"]) == (True, {"b": 1})
    value = found.body["spec"]
    for level in range(99):
        value = value[0 if level % 2 else "a"]
    assert value == ["a", "]}\\", '"{[', "secretName", "tls"]
    assert not is_gone(deep_pod("a", deletionTimestamp="now", finalizers=["f"]), POD, "a")


@pytest.mark.parametrize("full", [False, True])
def test_only_the_deep_objects_of_a_page_or_a_watch_are_flagged(full):
    items = [encoded(pod("a")), deep_pod("b"), encoded(pod("b", namespace="n")), deep_pod("c")]
    answer = encoded(POD_LIST)[:-1] + b',"items":[' + b",".join(items) + b"]}"
    stream = b"".join(b'{"type":"ADDED","object":' + item + b"}\n" for item in items)
    (events,) = EventDecoder(POD, "/p", full=full).feed(stream)
    for found in (decode_page(answer, POD, full=full).items, [event.object for event in events]):
        assert [each.too_deep for each in found] == [False, True, False, True]


def test_objects_know_their_size():
    answer = encoded(pod() | {"data": "x" * 1000})
    assert decode_object(answer, POD, "a", full=True).size == len(answer)
    page = encoded(POD_LIST | {"items": [json.loads(answer)] * 4})
    assert [item.size for item in decode_page(page, POD, full=True).items] == [len(page) // 4] * 4
