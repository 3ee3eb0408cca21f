"""What both stores must do, and how Secrets are kept. S3 is moto's."""

import asyncio
import json
import random
import shutil
import time
from contextlib import AsyncExitStack

import boto3
import msgspec
import pytest

from gcd.core.model.refs import Ref
from gcd.journal.store import open_journal
from gcd.ports.journal import JournalError, Record, Search
from gcd.sandbox import bodies
from tests.support.records import RELEASED_JOURNAL, record_of, settings

BUCKET = "journal"
PASSWORD = "aHVudGVyMi1odW50ZXIy"


class Place:
    """One journal, which a test may open many times."""

    def __init__(self, stack, folder, s3):
        self.folder, self.s3, self._stack = folder, s3, stack

    async def open(self, read_only=False, now=None, **more):
        where = {"s3": {"bucket": BUCKET}} if self.s3 else {"path": str(self.folder / "j.db")}
        clock = {"now": now} if now else {}
        journal = await open_journal(settings(**where, **more), read_only=read_only, **clock)
        self._stack.push_async_callback(journal.close)
        return journal

    def listing(self):
        return [each["Key"] for each in self.s3.list_objects_v2(Bucket=BUCKET)["Contents"]]

    def stored(self):
        if not self.s3:
            return b"".join(path.read_bytes() for path in self.folder.glob("j.db*"))
        return b"".join(
            self.s3.get_object(Bucket=BUCKET, Key=k)["Body"].read() for k in self.listing()
        )

    def key_file(self, content, name="key"):
        (self.folder / name).write_bytes(content)
        return str(self.folder / name)


@pytest.fixture
def s3(moto):
    client = moto.client("s3", "us-east-1")
    client.create_bucket(Bucket=BUCKET)
    return client


@pytest.fixture(params=["sqlite", "s3"])
def client(request):
    return request.getfixturevalue("s3") if request.param == "s3" else None


@pytest.fixture
async def place(client, tmp_path):
    async with AsyncExitStack() as stack:
        yield Place(stack, tmp_path, client)


only_s3 = pytest.mark.parametrize("client", ["s3"], indirect=True)
only_sqlite = pytest.mark.parametrize("client", ["sqlite"], indirect=True)


def entry(name, size=1, **fields):
    return record_of(bodies.config_map(name, "ns", data={"k": "é\n" * size}), **fields)


def secret():
    copies = {"kubectl.kubernetes.io/last-applied-configuration": PASSWORD, "any/copy": PASSWORD}
    data = {"data": {"k": PASSWORD}, "stringData": {"k": PASSWORD}}
    return bodies.secret("login", "ns", labels={"a": "b"}, annotations=copies, **data)


async def names(journal, **search):
    return [record.subject.name for record in await journal.search(Search(**search))]


async def test_a_record_is_readable_at_once_and_its_outcome_after_a_close(place):
    writer, record = await place.open(), entry("a", result="pending")
    await writer.record([record])
    reader = await place.open(read_only=True)
    assert await reader.search(Search(bodies=True)) == [record]

    record.result, record.detail = "failed", "403 \ud800"
    writer.finish(record)
    await writer.close()
    (found,) = await reader.search(Search())
    assert (found.result, found.detail, found.body) == ("failed", "403 \\ud800", None)
    for closed in (reader, writer):
        with pytest.raises(JournalError, match="not open for writing"):
            await closed.record([record])


async def test_an_outcome_is_stored_with_no_later_call(place):
    journal, record = await place.open(), entry("a", result="pending")
    await journal.record([record])
    record.result = "done"
    journal.finish(record)
    async with asyncio.timeout(60):
        while (await journal.search(Search()))[0].result != "done":
            await asyncio.sleep(0.05)


async def test_searches_agree_with_a_plain_filter_over_two_writers(place):
    rng, now = random.Random(7), time.time()
    writers, records = [await place.open(), await place.open()], []
    for batch in range(8):
        fresh = [
            entry(
                rng.choice("abc"),
                time=now - 100 + batch * 5 + rng.uniform(-20, 20),
                policy=rng.choice("pq"),
                owner=rng.choice([None, Ref("Policy.x.io", "", "o"), Ref("Pod", "ns", "o")]),
                result="pending",
            )
            for _ in range(rng.randint(1, 6))
        ]
        await writers[batch % 2].record(fresh)
        for record in fresh:
            record.result = rng.choice(["done", "conflict"])
            writers[batch % 2].finish(record)
        records += fresh
    for writer in writers:
        await writer.close()

    reader = await place.open(read_only=True)
    records.sort(key=lambda record: -record.time)
    for _ in range(12 if place.s3 else 200):
        since, until = sorted(rng.choice(records).time for _ in range(2))
        name, policy = rng.choice(["", "a"]), rng.choice(["", "p"])
        owner_kind = rng.choice(["", "policy", "POLICY.x.io", "policies"])
        limit = rng.choice([None, 0, 1, 3])
        expected = [
            r
            for r in records
            if since <= r.time <= until
            and name in ("", r.subject.name)
            and policy in ("", r.policy)
            and (not owner_kind or (r.owner and r.owner.kind == "Policy.x.io"))
        ]
        search = Search(
            since, until, policy, name=name, owner_kind=owner_kind, limit=limit, bodies=True
        )
        assert await reader.search(search) == expected[:limit]


async def test_old_records_are_pruned_by_a_writer_alone(place):
    first = await place.open()
    await first.record([entry("old", time=time.time() - 7200)])
    await first.record([entry("new")])
    await first.close()
    reader = await place.open(read_only=True, maxAge="1h")
    assert await names(reader) == ["new", "old"]
    await (await place.open(maxAge="1h")).close()
    assert await names(reader) == ["new"]


async def attempt(journal, name, result, **fields):
    """Record a delete of 200 kB, and give it its result."""
    record = entry(name, size=50_000, result="pending", **fields)
    await journal.record([record])
    record.result = result
    journal.finish(record)


async def test_a_full_journal_refuses_records_and_prunes_no_young_one(place):
    clock = [time.time()]
    journal = await place.open(maxSizeMiB=1, maxAge="1h", now=lambda: clock[0])
    for name in "abcde":
        await attempt(journal, name, "done")
    for _ in range(2):
        with pytest.raises(JournalError, match=r"is full.*raise journal\.maxSizeMiB"):
            await attempt(journal, "f", "done")
    assert await names(journal) == list("edcba")
    assert len(place.stored()) < 2.3 * 2**20  # SQLite's log holds a copy

    clock[0] += 7200
    await attempt(journal, "f", "done", time=clock[0])
    assert await names(journal) == ["f"]


async def test_concurrent_calls_do_not_overfill_it_and_a_small_one_still_fits(place):
    journal = await place.open(maxSizeMiB=1)
    calls = [journal.record([entry(str(n), size=100_000 if n < 4 else 1)]) for n in range(5)]
    errors = await asyncio.gather(*calls, return_exceptions=True)
    assert [error is None for error in errors] == [True, True, False, False, True]
    assert await names(journal) == ["4", "1", "0"]


async def test_young_records_outlast_a_smaller_limit(place):
    journal = await place.open()
    for name in "ab":
        await journal.record([entry(name, size=500_000)])
    await journal.close()
    await (await place.open(maxSizeMiB=1)).close()
    assert await names(await place.open(read_only=True)) == ["b", "a"]


@pytest.mark.parametrize("result", ["refused", "conflict", "failed", "unknown", "pending"])
async def test_tries_that_deleted_nothing_make_room(place, result):
    journal, start = await place.open(maxSizeMiB=1), time.time() - 7200
    neighbours = [entry("before", time=start), entry("stuck", 9, time=start, result=result)]
    neighbours.append(entry("after", time=start, size=2))
    await journal.record(neighbours)
    for n in range(1, 13):
        await attempt(journal, "stuck", result, time=start + n)
    await journal.close()
    found = await (await place.open(read_only=True)).search(Search(bodies=True))
    assert (found[0].time, found[0].result) == (start + 12, result)
    assert {record.result for record in found[:-2]} == {result}
    assert found[-2:] == [neighbours[2], neighbours[0]]


async def test_a_journal_full_of_unanswered_tries_takes_their_retries(place):
    journal = await place.open(maxSizeMiB=1)
    for result in ("unknown", "refused", "unknown", "done"):
        for name in "abcde":
            await attempt(journal, name, result)
        with pytest.raises(JournalError, match="is full"):
            await attempt(journal, "f", "done")
        # A refused retry must not cost the only record of what may have been the deletion.
        left = [(r.subject.name, r.result) for r in await journal.search(Search())]
        assert left == [(name, result.replace("refused", "unknown")) for name in "edcba"]


@only_sqlite
async def test_what_cannot_be_encoded_is_named_and_stops_no_other_call(place):
    journal = await place.open()
    body, head = entry("body"), entry("head", owner=Ref("Pod", "ns", "\ud800"))
    body.body["data"]["k"] = "\ud800"
    calls = [journal.record([body, entry("beside"), head]), journal.record([entry("other")])]
    error, other = await asyncio.gather(*calls, return_exceptions=True)
    assert other is None and await names(journal) == ["other"]
    assert error.causes.keys() == {body.id, head.id} and "ConfigMap/ns/body" in str(error)


async def test_what_went_with_an_object_is_found_by_its_uid(place):
    journal = await place.open()
    records = [entry("a", went_with="uid-1"), entry("b", went_with="uid-2"), entry("c")]
    await journal.record(records)
    assert await journal.search(Search(went_with="uid-1", bodies=True)) == records[:1]


async def test_the_journal_of_the_last_release_opens_whole(place):
    if place.s3:
        for key, text in json.loads((RELEASED_JOURNAL / "bucket.json").read_bytes()).items():
            place.s3.put_object(Bucket=BUCKET, Key=key, Body=text.encode())
    else:
        shutil.copy(RELEASED_JOURNAL / "journal.db", place.folder / "j.db")
    journal = await place.open(keyFile=str(RELEASED_JOURNAL / "key"), now=lambda: 0)
    await journal.record([record_of(bodies.namespace("new"))])
    new, *old = await journal.search(Search(bodies=True))
    assert old == msgspec.json.decode(
        (RELEASED_JOURNAL / "records.json").read_bytes(), type=list[Record]
    )
    assert new.with_contents and not old[0].with_contents


async def test_without_a_key_a_secrets_data_is_dropped(place):
    journal, record = await place.open(), record_of(secret())
    await journal.record([record])
    assert record.body == secret()
    assert b"login" in place.stored() and PASSWORD.encode() not in place.stored()
    (found,) = await journal.search(Search(bodies=True))
    assert not found.restorable and "journal.keyFile" in found.detail
    assert found.body["metadata"]["labels"] == {"a": "b"}


@only_sqlite
@pytest.mark.parametrize("key", [b"k" * 32, b" \xff" + bytes(range(29)) + b"\n"])
async def test_with_a_key_a_secret_comes_back_only_with_that_key(place, key):
    await (await place.open(keyFile=place.key_file(key))).record([record_of(secret()), entry("a")])
    assert PASSWORD.encode() not in place.stored()

    async def read(**more):
        other, found = await (await place.open(True, **more)).search(Search(bodies=True))
        assert other.restorable and other.body["data"]
        return found

    assert (await read(keyFile=place.key_file(key + b"\n"))).body == secret()
    for more, cause in [
        ({}, "no key was given"),
        ({"keyFile": place.key_file(b"x" * 32, "wrong")}, "not the one that encrypted it"),
        ({"keyFile": str(place.folder / "missing")}, "No such file"),
    ]:
        found = await read(**more)
        assert not found.restorable and cause in found.detail
        assert set(found.body) == {"apiVersion", "kind", "metadata"}


@only_sqlite
@pytest.mark.parametrize("key", [None, b"", b"short", b" " * 40, b"k" * 70_000], ids=range(5))
async def test_a_writer_refuses_an_unusable_key(place, key):
    path = str(place.folder / "missing") if key is None else place.key_file(key)
    with pytest.raises(JournalError, match=f"key {path}"):
        await place.open(keyFile=path)


@only_s3
async def test_concurrent_calls_share_one_object_even_if_one_is_cancelled(place):
    journal = await place.open()
    calls = [asyncio.create_task(journal.record([entry(str(n))])) for n in range(20)]
    await asyncio.sleep(0)
    calls.pop().cancel()
    await asyncio.gather(*calls)
    assert len([key for key in place.listing() if key.startswith("gcd/commits/")]) == 1
    assert len(await names(journal)) == 20


@only_s3
async def test_s3_says_why_it_fails_and_recovers(place):
    with pytest.raises(JournalError, match="no journal at s3://journal/gcd/"):
        await place.open(read_only=True)
    journal = await place.open()
    place.s3.delete_object(Bucket=BUCKET, Key="gcd/format.json")
    place.s3.delete_bucket(Bucket=BUCKET)
    with pytest.raises(JournalError, match=r"can't write .*NoSuchBucket"):
        await journal.record([entry("lost")])
    place.s3.create_bucket(Bucket=BUCKET)
    await journal.record([entry("kept")])
    assert await names(journal) == ["kept"]


@only_s3
async def test_s3_leaves_alone_what_it_does_not_know(place):
    place.s3.put_object(Bucket=BUCKET, Key="gcd/commits/notes.txt", Body=b"mine")
    await (await place.open(maxAge="1ms")).close()
    assert "gcd/commits/notes.txt" in place.listing()
    for marker, cause in [(json.dumps({"gcdJournalFormat": 2}), "format 2"), ("[]", "not a gcd")]:
        place.s3.put_object(Bucket=BUCKET, Key="gcd/format.json", Body=marker)
        with pytest.raises(JournalError, match=cause):
            await place.open()
        assert marker.encode() in place.stored()


@only_s3
async def test_a_bucket_whose_lists_are_not_sorted_works(place, monkeypatch):
    """A directory bucket lists so."""
    session = boto3.Session()
    session.events.register(
        "after-call.s3.ListObjectsV2",
        lambda parsed, **_: random.Random(1).shuffle(parsed.get("Contents", [])),
    )
    monkeypatch.setattr(boto3, "Session", lambda: session)
    journal, now = await place.open(), time.time()
    for n in range(9, 0, -1):
        await attempt(journal, str(n), "failed", time=now - n * 100)
    await journal.close()
    reader = await place.open(read_only=True)
    assert await names(reader, since=now - 450) == list("1234")
    assert await names(reader, limit=2) == list("12")
    assert {record.result for record in await reader.search(Search())} == {"failed"}


@only_s3
async def test_records_are_read_from_a_bucket_that_was_emptied_meanwhile(place):
    journal = await place.open()
    place.s3.delete_object(Bucket=BUCKET, Key="gcd/format.json")
    await journal.record([entry("a")])
    assert await names(await place.open(read_only=True)) == ["a"]
