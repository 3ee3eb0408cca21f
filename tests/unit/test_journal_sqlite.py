"""The journal's file: its mode, its format, and a disk that refuses writes."""

import asyncio
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from gcd.journal.store import journal_path, open_journal
from gcd.ports.journal import JournalError, Search
from gcd.sandbox import bodies
from tests.support.records import record_of, settings, write_journal

# The limit covers a whole process, so this runs in one of its own.
FILL_THE_DISK = """
import asyncio, os, resource, sys
from gcd.journal.store import open_journal
from gcd.ports.journal import JournalError
from gcd.sandbox import bodies
from tests.support.records import record_of, settings

def entry(name):
    return record_of(bodies.config_map(name, "ns", data={"k": "x" * 200_000}), result="pending")

async def main():
    journal, before = await open_journal(settings(sys.argv[1])), entry("before")
    await journal.record([before])
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, usual[1]))
    before.result = "done"
    journal.finish(before)
    calls = [journal.record([entry("during")]) for _ in range(2)]
    for error in await asyncio.gather(*calls, return_exceptions=True):
        print(type(error).__name__, error, flush=True)
    resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    await journal.record([entry("after")])
    os._exit(0)  # as in a crash

asyncio.run(main())
"""


def entry(name, size=0):
    return record_of(bodies.config_map(name, "ns", data={"k": "x" * size}))


def read(path):
    async def search():
        journal = await open_journal(settings(path), read_only=True)
        try:
            return await journal.search(Search())
        finally:
            await journal.close()

    return [(record.subject.name, record.result) for record in asyncio.run(search())]


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def test_the_default_path_follows_systemd_then_xdg(monkeypatch, tmp_path):
    monkeypatch.setattr("gcd.journal.store.user_state_path", lambda name: tmp_path / name)
    assert journal_path(settings()) == tmp_path / "gcd/journal.db"
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/gcd:/var/lib/other")
    assert journal_path(settings()) == Path("/var/lib/gcd/journal.db")


async def test_only_its_user_may_read_any_of_its_files(tmp_path):
    path = tmp_path / "new ?#folder" / "journal.db"
    for _ in range(2):
        journal = await open_journal(settings(path))
        await journal.record([entry("a")])
        modes = {file.name: file.stat().st_mode & 0o777 for file in path.parent.iterdir()}
        assert modes == {f"journal.db{suffix}": 0o600 for suffix in ("", "-wal", "-shm")}
        await journal.close()
        path.chmod(0o660)  # as a Pod's fsGroup does


def test_a_refused_write_names_its_cause_and_the_journal_recovers(tmp_path):
    path = tmp_path / "journal.db"
    done = subprocess.run(
        [sys.executable, "-c", FILL_THE_DISK, path],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    errors = done.stdout.splitlines()
    assert len(errors) == 2
    for error in errors:
        assert error.startswith(f"JournalError can't write the journal {path}: ")
        assert "disk" in error and "MiB free" in error
    assert read(path) == [("after", "pending"), ("before", "done")]


async def test_records_are_not_written_to_a_file_that_was_removed(tmp_path):
    path = tmp_path / "journal.db"
    journal = await open_journal(settings(path))
    await journal.record([entry("first")])
    path.unlink()
    await journal.record([entry("second")])
    assert await asyncio.to_thread(read, path) == [("second", "done")]
    await journal.close()


def names_in(path):
    """Through another process, which shares nothing with the writer."""
    script = "import sys, tests.unit.test_journal_sqlite as t; print(*dict(t.read(sys.argv[1])))"
    done = subprocess.run(
        [sys.executable, "-c", script, path],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def beside(path, suffix):
    return Path(f"{path}{suffix}")


@pytest.mark.parametrize(
    ("disturb", "earlier"),
    [
        (lambda path, other: path.rename(beside(path, ".old")), []),
        (lambda path, other: other.rename(path), ["other"]),
        (lambda path, other: shutil.copyfile(other, path), ["other"]),
        (lambda path, other: os.truncate(path, 0), []),
        (lambda path, other: beside(path, "-wal").unlink(), ["second", "first"]),
        (lambda path, other: beside(path, "-shm").unlink(), ["second", "first"]),
        (lambda path, other: os.truncate(beside(path, "-wal"), 0), ["first"]),
        (lambda path, other: os.utime(path, (1, 1)), ["second", "first"]),
    ],
    ids=["renamed", "replaced", "overwritten", "emptied", "no-log", "no-shm", "log-cut", "touched"],
)
async def test_a_record_is_durable_only_where_a_reader_finds_it(tmp_path, disturb, earlier):
    path, other = tmp_path / "journal.db", tmp_path / "other.db"
    await asyncio.to_thread(write_journal, path, [entry("first", 50_000)])
    await asyncio.to_thread(write_journal, other, [entry("other")])
    journal = await open_journal(settings(path))
    await journal.record([entry("second")])
    disturb(path, other)
    await journal.record([entry("third")])
    assert names_in(path) == ["third", *earlier]
    await journal.close()
    assert [name for name, _ in await asyncio.to_thread(read, path)] == ["third", *earlier]


@pytest.mark.parametrize("writes_again", [False, True])
async def test_a_renamed_file_keeps_all_its_records(tmp_path, caplog, writes_again):
    path = tmp_path / "journal.db"
    journal = await open_journal(settings(path))
    await journal.record([entry("first")])
    moved = path.rename(tmp_path / "moved.db")
    await journal.record([entry("second")] if writes_again else [])
    await journal.close()
    assert await asyncio.to_thread(read, moved) == [("first", "done")]
    assert "was moved" in caplog.text


async def test_a_file_that_was_cut_short_takes_no_record_until_it_is_moved_away(tmp_path):
    path = tmp_path / "journal.db"
    await asyncio.to_thread(write_journal, path, [entry("first", 200_000)])
    journal = await open_journal(settings(path))
    await journal.record([entry("second")])
    os.truncate(path, 100_000)
    for _ in range(2):
        with pytest.raises(JournalError, match=r"malformed.*move it away"):
            await journal.record([entry("lost")])
    path.rename(tmp_path / "damaged.db")
    await journal.record([entry("third")])
    await journal.close()
    assert await asyncio.to_thread(read, path) == [("third", "done")]


def newer(path):
    write_journal(path, [entry("a")])
    run_sql(path, "PRAGMA user_version = 2")


def cut_short(path):
    write_journal(path, [entry("a")])
    path.write_bytes(path.read_bytes()[:5000])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_text("my notes\n" * 100), "not a gcd journal"),
        (lambda path: path.write_text("x"), "not a gcd journal"),
        (lambda path: run_sql(path, "CREATE TABLE mine (a)"), "not a gcd journal"),
        (newer, "has format 2"),
        (cut_short, "malformed"),
    ],
)
def test_a_file_that_it_cannot_use_is_left_as_it_is(tmp_path, make, cause):
    path = tmp_path / "journal.db"
    make(path)
    before = path.read_bytes(), path.stat().st_mode
    for use in (read, lambda path: write_journal(path, [entry("b")])):
        with pytest.raises(JournalError, match=cause):
            use(path)
    assert (path.read_bytes(), path.stat().st_mode) == before


def test_a_reader_makes_no_journal(tmp_path):
    with pytest.raises(JournalError, match="No such file"):
        read(tmp_path / "journal.db")
    with pytest.raises(JournalError, match="not a file"):
        read(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_damaged_commit_is_named(tmp_path):
    path = tmp_path / "journal.db"
    write_journal(path, [entry("a")])
    run_sql(path, "UPDATE commits SET records = x'7b'")
    with pytest.raises(JournalError, match=r"commit 1 of .* is damaged"):
        read(path)
