"""The status page's routes, over a board that the test fills."""

import asyncio
import time
from contextlib import AsyncExitStack
from pathlib import Path
from random import Random

import pytest
from aiohttp.test_utils import TestClient, TestServer
from msgspec.structs import replace

from gcd.core.model.entry import Entry, Traits
from gcd.core.model.objects import OwnerReference
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Alone, Ref
from gcd.core.model.verdict import Verdict
from gcd.daemon.publishing import Publisher
from gcd.daemon.status import directory, history, selection, slices
from gcd.daemon.status.app import status_app
from gcd.daemon.status.replica import Replica
from gcd.engine.engine import Engine
from gcd.inspect.shell import Shell
from gcd.policy.schema import Config
from gcd.ports.journal import JournalError
from gcd.sandbox import bodies
from tests.support.records import record_of

ACME = Ref("Tenant.example.com", "", "acme")


def ref(name, kind="ConfigMap"):
    return Ref(kind, "shared", name)


def verdict(name, outcome="wait", reason="in-use", owner=ACME, kind="ConfigMap", **more):
    message = more.pop("message", "why")
    policy = more.pop("policy", "tenants")
    return Verdict(
        ref(name, kind), "uid", "v1", policy, owner, outcome, Reason(reason), message, **more
    )


def names(page):
    return [item["name"] for item in page["items"]]


@pytest.fixture
def engine():
    previews = {"name": "previews", "objects": [{"kind": "ConfigMap"}], "expire": {"after": "1d"}}
    config = Config.model_validate({"instance": {"namespace": "default"}, "policies": [previews]})
    return Engine(config, None, clock=time.time, random=Random(0))


@pytest.fixture
def board(engine):
    return engine.world.board


@pytest.fixture
async def serve(engine):
    async with AsyncExitStack() as stack:

        async def start(address="127.0.0.1:8081"):
            app = status_app(engine, "server", {}, address)
            return await stack.enter_async_context(TestClient(TestServer(app)))

        yield start


@pytest.fixture
async def get(serve, monkeypatch):
    monkeypatch.setattr(slices, "SLICE", 7)
    monkeypatch.setattr(selection, "REST_FACTOR", 0)
    monkeypatch.setattr(history, "REST_FACTOR", 0)
    client = await serve()

    async def view(name, **query):
        return await (await client.get(f"/api/{name}", params=query, raise_for_status=True)).json()

    return view


@pytest.mark.parametrize(
    ("address", "host", "status"),
    [
        ("127.0.0.1:8081", "localhost:9000", 200),
        ("127.0.0.1:8081", "[::1]:8081", 200),
        ("127.0.0.1:8081", "[::1]", 200),
        ("127.0.0.1:8081", "rebound.example:8081", 403),
        ("127.0.0.1:8081", "127.0.0.1.rebound.example", 403),
        ("localhost:8081", "localhost.rebound.example", 403),
        ("[::1]:8081", "rebound.example", 403),
        (":8081", "gcd.example", 200),
    ],
)
async def test_on_loopback_only_a_local_name_is_answered(serve, address, host, status):
    client = await serve(address)
    for path in ("/", "/api/status"):
        response = await client.get(path, headers={"Host": host})
        assert response.status == status
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]


async def test_nothing_takes_a_write(serve):
    client = await serve()
    paths = {resource.canonical for resource in client.app.router.resources()}
    assert {"/", "/static/main.js", "/api/history"} <= paths
    for path in paths:
        for method in ("POST", "PUT", "PATCH", "DELETE"):
            assert (await client.request(method, path)).status == 405


@pytest.mark.parametrize(
    ("query", "cause"),
    [({"offset": text}, "offset") for text in ("-1", "x", "²", "9" * 5000)]
    + [({"q": "x" * 501}, "500 characters"), ({"q": " ".join(map(str, range(17)))}, "16 words")],
)
async def test_a_bad_query_is_refused_with_its_cause(serve, query, cause):
    response = await (await serve()).get("/api/kept", params=query)
    assert response.status == 400
    assert cause in await response.text()


async def test_each_verdict_is_in_one_list(get, board):
    verdicts = [
        verdict("later", reason="grace", not_before=2e9),
        verdict("sooner", reason="grace", not_before=1e9),
        verdict("due", "collect", "owner-gone"),
        verdict("used", blockers=(ref("pod", "Pod"),)),
        verdict("rejected", reason="write-failed", not_before=1e9),
        verdict("tripped", "hold", "breaker-tripped", not_before=1e9),
        verdict("opted-out", "keep", "opted-out"),
        verdict("stamped-by-another-gcd", "keep", "no-policy"),
    ]
    board.record(ACME, verdicts)
    assert names(await get("upcoming")) == ["due", "sooner", "later"]
    assert names(await get("blocked")) == ["tripped", "rejected", "used"]
    assert names(await get("kept")) == ["opted-out"]
    counts = {"upcoming": 3, "blocked": 3, "kept": 1, "disks": 0, "balancers": 0}
    assert (await get("status"))["counts"] == counts


async def test_pages_cover_a_list_in_order_and_follow_it_as_it_shrinks(get, board):
    ordered = [f"c{n:03}" for n in range(120)]
    board.record(ACME, [verdict(name) for name in Random(1).sample(ordered, 120)])
    pages = [names(await get("blocked", offset=offset)) for offset in (0, 50, 100)]
    assert pages == [ordered[:50], ordered[50:100], ordered[100:]]
    board.record(ACME, [verdict(name) for name in ordered[:60]])
    assert names(await get("blocked", offset=100)) == ordered[50:60]


async def test_a_search_needs_every_word_and_an_owner_is_matched_whole(get, board):
    other = Ref("Tenant.example.com", "", "acme-2")
    board.record(ACME, [verdict("a", blockers=(ref("Web", "Pod"),)), verdict("b", message="web")])
    board.record(other, [verdict("c", owner=other)])
    assert names(await get("blocked", q="WEB")) == ["a", "b"]
    assert names(await get("blocked", q="web pod/")) == ["a"]
    assert names(await get("blocked", q=".*")) == []
    assert names(await get("blocked", owner="Tenant/acme")) == ["a", "b"]
    assert names(await get("blocked", policy="another")) == []


async def test_the_board_is_read_again_only_when_it_has_changed(get, board, monkeypatch):
    read = []
    monkeypatch.setattr(selection, "list_of", lambda v: read.append(v.subject.name) or "kept")
    board.record(ACME, [verdict("a")])
    await asyncio.gather(get("status"), get("kept"), get("status"))
    board.record(ACME, [verdict("b")])
    assert read == ["a"]
    assert names(await get("kept")) == ["b"]


async def test_the_board_may_change_while_it_is_read(get, board):
    everything = [verdict(f"c{n}") for n in range(700)]
    board.record(ACME, everything)
    reading, turns = asyncio.create_task(get("graph")), 0
    while not reading.done():
        board.record(ACME, everything)
        turns += 1
        await asyncio.sleep(0)
    assert [graph["blocked"] for graph in reading.result()["items"]] == [700]
    assert turns > 700 / slices.SLICE


async def test_a_graph_folds_like_dependents_and_follows_blockers_to_other_owners(get, board):
    other, claim, pod = ref("other", "Secret"), ref("data", "Claim"), ref("web", "Pod")
    board.record(ACME, [verdict(f"c{n:02}", blockers=(claim,)) for n in range(30)])
    board.record(other, [verdict("data", kind="Claim", owner=other, blockers=(pod,))])
    [graph] = (await get("graph", owner="Tenant/acme"))["items"]
    drawn = [(n["name"], n["alike"], n["waitsFor"], n.get("verdict")) for n in graph["nodes"]]
    assert drawn == [("c00", 29, [1], "wait"), ("data", 0, [2], "wait"), ("web", 0, [], None)]


async def test_a_graph_is_bounded_and_counts_what_it_leaves_out(get, board):
    ring = [verdict(f"c{n:03}", blockers=(ref(f"c{(n + 1) % 100:03}"),)) for n in range(100)]
    board.record(ACME, ring)
    [graph] = (await get("graph"))["items"]
    assert (len(graph["nodes"]), graph["undrawn"]) == (24, 76)
    assert graph["nodes"][-1]["moreBlockers"] == 1


async def test_graphs_are_paged_by_owner_with_held_ones_first(get, board):
    for n in range(12):
        owner = ref(f"o{n:02}", "Secret")
        outcome = "hold" if n == 11 else "wait"
        board.record(owner, [verdict(f"{n}-{m}", outcome, owner=owner) for m in range(2)])
    graphs = [g for offset in (0, 10) for g in (await get("graph", offset=offset))["items"]]
    expected = [(f"o{n:02}", 2) for n in (11, *range(11))]
    assert [(graph["owner"]["name"], graph["blocked"]) for graph in graphs] == expected


async def test_expired_objects_are_grouped_by_policy_and_reason_and_get_no_graph(get, board):
    for n in Random(2).sample(range(5000), 5000):
        state = ("wait", "in-use") if n < 7 else ("hold", "breaker-tripped")
        own = verdict(f"c{n:04}", *state, owner=None, policy="previews")
        board.record(Alone(own.subject), [own])
    board.record(ACME, [verdict("owned")])
    page = await get("graph")
    assert (page["total"], page["items"][0]["ownerLabel"]) == (1, "Tenant/acme")
    groups = [(g["reason"], g["blocked"], names(g)[0], len(g["items"])) for g in page["groups"]]
    assert groups == [("breaker-tripped", 4993, "c0007", 5), ("in-use", 7, "c0000", 5)]
    listed = await get("blocked", policy="previews")
    assert (listed["total"], {item["cause"] for item in listed["items"]}) == (5000, {"expire"})


async def test_disks_come_dearest_first_with_their_sums(get, board):
    def disk(name, cost):
        details = {"class": "stray", "gib": 10, "monthlyCost": cost, "currency": "USD"}
        return verdict(name, "keep", kind="Disk", details=details)

    board.record(ACME, [disk("cheap", 9.5), disk("unpriced", None), disk("dear", 100)])
    page = await get("disks")
    assert names(page) == ["dear", "cheap", "unpriced"]
    sums = {"class": "stray", "currency": "USD", "count": 3, "gib": 30, "monthlyCost": 109.5}
    assert page["sums"] == [sums]


async def test_invisible_characters_are_spelled_out_and_huge_text_is_cut(get, board):
    board.record(ACME, [verdict("a\u202eb\ud800", message="x" * 100_000)])
    [item] = (await get("blocked"))["items"]
    assert (item["name"], len(item["message"])) == ("a\\u202eb\\ud800", 2000)


def watch(engine, subject, uid="uid", **more):
    engine.world.index.put(Entry(subject, uid, "1", **more), 0.0)


@pytest.mark.parametrize("name", ["a/b", "50%2F", "a\u202eb\ud800", "a b#c&d", "x" * 2500])
async def test_any_name_leads_from_its_row_to_its_object(get, board, name):
    board.record(ACME, [verdict(name)])
    [row] = (await get("blocked"))["items"]
    page = await get("object", object=row["address"])
    assert (page["known"], page["object"]) == (True, row)
    assert page["command"].isprintable()
    assert "…" not in page["command"]


@pytest.mark.parametrize("address", ["", "Pod", "Pod//a", "a/b/c/d", "Pod/%ff", "--as=x/y"])
async def test_a_bad_address_is_refused_with_the_right_form(serve, address):
    response = await (await serve()).get("/api/object", params={"object": address})
    assert response.status == 400
    assert "KIND/NAMESPACE/NAME" in await response.text()


async def test_an_object_that_is_not_watched_gets_no_verdict(get):
    page = await get("object", object="ConfigMap/shared/vanished")
    assert (page["known"], page["object"].get("verdict")) == (False, None)


async def test_owners_are_bounded_and_none_is_called_gone_on_a_guess(get, engine):
    references = [OwnerReference("v1", "Secret", f"o{n}", "uid") for n in range(9)]
    watch(engine, ref("child"), traits=Traits(references=tuple(references)))
    watch(engine, ref("o0", "Secret"))
    watch(engine, ref("o1", "Secret"), traits=Traits(deleted_at=1.0))
    watch(engine, ref("o2", "Secret"), uid="another")

    async def owners():
        page = await get("object", object="ConfigMap/shared/child")
        return [each["presence"] for each in page["owners"]], page["moreOwners"]

    seen = ["present", "terminating", "replaced"]
    assert await owners() == (seen + ["unknown"] * 3, 3)
    engine.world.index.ready.add("Secret")
    assert await owners() == (seen + ["gone"] * 3, 3)


async def test_a_search_of_all_objects_is_bounded_and_counts_the_rest(get, engine, monkeypatch):
    monkeypatch.setattr(directory, "MOST_FOUND", 3)
    for n in Random(3).sample(range(20), 20):
        watch(engine, ref(f"c{n:02}"))
    page = await get("objects", q="SHARED/c1")
    assert (names(page), page["total"], page["matches"]) == (["c10", "c11", "c12"], 3, 10)
    assert {item["reason"] for item in page["items"]} == {"no-policy"}
    assert (
        names(await get("objects")) == names(await get("objects", q="c1", policy="previews")) == []
    )


def replica_of(engine, problems, flags):
    return Replica(engine, Publisher(engine, problems, lambda: True, None, once=False), None, flags)


def test_many_failing_kinds_hide_no_graver_concern(engine):
    problems = {f"Kind{n}": "can't be watched" for n in range(80)} | {"journal": "it is full"}
    assert replica_of(engine, problems, Shell()).concerns()[0].code == "journal"


def test_commands_name_a_hosts_files_but_not_a_pods(engine, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    flags = Shell("kubeconfig", "prod", config=Path("gcd.yaml"))
    files = f"--config={tmp_path}/gcd.yaml --kubeconfig={tmp_path}/kubeconfig"
    assert replica_of(engine, {}, flags).shell.gcd("plan") == f"gcd plan {files} --context=prod"

    monkeypatch.setenv("GCD_HELM_RELEASE", "cleaner")
    in_pod = replica_of(engine, {"journal": "it is full"}, Shell(config=Path("/etc/gcd/a.yaml")))
    assert in_pod.shell.gcd("plan") == "gcd plan --installed --gcd-namespace=default"
    assert "app.kubernetes.io/instance=cleaner" in in_pod.concerns()[0].command


class SlowJournal:
    def __init__(self, records):
        self.records, self.error, self.searches = records, None, 0
        self.answering = asyncio.Event()

    async def search(self, search):
        self.searches += 1
        await self.answering.wait()
        if self.error:
            raise JournalError(self.error)
        return self.records[: search.limit]


async def test_only_a_row_that_can_be_restored_has_a_command(get, engine):
    done = replace(record_of(bodies.config_map("x", "ns")), result="done")
    engine.journal = SlowJournal([done, replace(done, result="refused")])
    engine.journal.answering.set()
    restorable, refused = (await get("history"))["items"]
    assert restorable["command"].startswith("gcd restore ConfigMap/ns/x ")
    assert refused["command"] is None


async def test_history_outlasts_an_absent_slow_or_failing_journal(get, engine, monkeypatch):
    monkeypatch.setattr(history, "PATIENCE", 0.01)
    monkeypatch.setattr(history, "NEWEST", 2)
    assert (await get("history"))["state"] == "absent"

    records = [record_of(bodies.config_map(name, "ns", data={"k": "private"})) for name in "xyz"]
    engine.journal = journal = SlowJournal(records)
    assert [(await get("history"))["state"] for _ in range(3)] == ["reading"] * 3
    assert journal.searches == 1

    monkeypatch.setattr(history, "PATIENCE", 60)
    journal.answering.set()
    page = await get("history")
    assert (page["state"], names(page), page["limitedTo"]) == ("ready", ["x", "y"], 2)
    assert "private" not in str(page)
    assert names(await get("history", q="ns/y")) == ["y"]

    journal.error = "the disk is full"
    page = await get("history")
    assert (page["state"], page["error"], names(page)) == ("failing", journal.error, ["x", "y"])
