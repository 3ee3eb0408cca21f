"""Commits in one SQLite file.

A commit is one row. Python's driver gives up the interpreter lock at every row, and a busy event
loop may take 5 ms to give it back, so a row for each record would stall a cascade.
"""

import logging
import os
import shutil
import sqlite3
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from gcd.journal.commits import FORMAT, Commit, Rewrite, StoredCommit, check_format
from gcd.journal.sqlite_files import File, Files
from gcd.ports.journal import JournalError

APPLICATION_ID = int.from_bytes(b"gcdj")
_BUSY_SECONDS = 10
_PRUNE_STEP_BYTES = 1 << 20
_PRUNE_STEP_ROWS = 500
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS commits (
    id INTEGER PRIMARY KEY, oldest REAL, newest REAL, records BLOB, bodies BLOB
);
CREATE INDEX IF NOT EXISTS commits_by_time ON commits (newest);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_USED_BYTES = (
    "SELECT (page_count - freelist_count) * page_size"
    " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)
_CHECK = "PRAGMA quick_check(1)"
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_IOERR_SHORT_READ")

_log = logging.getLogger(__name__)


class SqliteStore:
    def __init__(self, path: Path, *, read_only: bool) -> None:
        self.size = 0
        self._path = path.resolve()
        self._lock = threading.Lock()
        self._writer: sqlite3.Connection | None = None
        self._files = Files()  # as the writer left them
        with self._explaining("open"):
            if read_only:
                self._open_reader().close()
            else:
                self._writer = self._open_writer()

    def append(self, commit: Commit) -> None:
        with self._writing() as db:
            db.execute(
                "INSERT INTO commits (oldest, newest, records, bodies) VALUES (?, ?, ?, ?)",
                (commit.oldest, commit.newest, commit.index, commit.bodies),
            )
            # Outcomes alone mark a lull: time to make the file whole, should someone take it.
            if not commit.bodies:
                _checkpoint(db)

    def scan(self, since: float, until: float) -> Generator[StoredCommit, None, None]:
        with self._explaining("read"), closing(self._open_reader()) as db:
            if self._is_blank(db):
                return
            # One snapshot, so that pruning can't take a commit between its index and its bodies.
            db.execute("BEGIN")
            rows = db.execute(
                "SELECT id, newest, records FROM commits WHERE newest >= ? AND oldest <= ?"
                " ORDER BY newest DESC, id DESC",
                (since, until),
            )
            for row, newest, index in rows:
                name = f"commit {row} of {self._path}"
                yield StoredCommit(str(row), name, newest, index, partial(self._bodies, db, row))

    def prune(self, before: float) -> None:
        # Small steps, so that a waiting commit gets its turn.
        while True:
            with self._writing(shrinking=True) as db:
                rows = _next_to_prune(db, before)
                if not rows:
                    return
                db.execute(f"DELETE FROM commits WHERE id IN ({','.join('?' * len(rows))})", rows)
                db.executescript("PRAGMA incremental_vacuum")
                _checkpoint(db)

    def rewrite(self, key: str, change: Rewrite) -> None:
        with self._writing(shrinking=True) as db:
            found = db.execute("SELECT records, bodies FROM commits WHERE id = ?", [key]).fetchall()
            if not found:
                return
            if changed := change(*found[0]):
                update = "UPDATE commits SET records = ?, bodies = ? WHERE id = ?"
                db.execute(update, (*changed, key))
            else:
                db.execute("DELETE FROM commits WHERE id = ?", [key])

    def close(self) -> None:
        with self._lock:
            with suppress(OSError, sqlite3.Error, JournalError):
                self._let_go_if_disturbed()
            self._drop_writer()

    def _bodies(self, db: sqlite3.Connection, row: int) -> bytes:
        with self._explaining("read"):
            return bytes(db.execute("SELECT bodies FROM commits WHERE id = ?", [row]).fetchone()[0])

    @contextmanager
    def _writing(self, *, shrinking: bool = False) -> Iterator[sqlite3.Connection]:
        """A connection to the file that is at the path, both before the write and after it."""
        with self._lock, self._explaining("write"):
            self._let_go_if_disturbed()
            db = self._writer = self._writer or self._open_writer()
            try:
                yield db
                (self.size,) = db.execute(_USED_BYTES).fetchone()
            finally:
                now, before = Files.at(self._path), self._files
                cut = now.database.size < (1 if shrinking else before.database.size)
                if in_place := now.inodes == before.inodes and not cut:
                    self._files = now
            if not in_place:
                raise JournalError(f"the journal {self._path} was moved or cut during a write")

    def _let_go_if_disturbed(self) -> None:
        """Close the writer if someone else has changed its files, so that it is opened anew."""
        now, before = Files.at(self._path), self._files
        moved = now.inodes != before.inodes
        if self._writer is None or not (moved or now.changed_since(before)):
            return
        same_file = now.database.inode == before.database.inode
        damaged = same_file and self._is_damaged(self._writer, moved)
        if damaged:
            _log.warning("the journal %s was cut or overwritten, and lost records", self._path)
            # Closing would write the log's pages into a file that they no longer belong to.
            with suppress(FileNotFoundError):
                shutil.copy(f"{self._path}-wal", f"{self._path}-wal.lost")
                os.truncate(f"{self._path}-wal", 0)
        elif moved:
            _log.warning("the journal %s, or its log, was moved or deleted", self._path)
            _checkpoint(self._writer)  # into the old file, wherever that is now
        self._drop_writer()
        if damaged or not same_file or now.wal.inode != before.wal.inode:
            before.remove_log(self._path)

    def _is_damaged(self, writer: sqlite3.Connection, log_moved: bool) -> bool:
        if not File.at(self._path).size:
            return True
        try:
            with closing(self._connect("mode=ro")) as reader:
                # Only the writer can still read a log that was moved.
                (answer,) = (writer if log_moved else reader).execute(_CHECK).fetchone()
        except sqlite3.DatabaseError as error:
            if not error.sqlite_errorname.startswith(_DAMAGE):
                raise
            return True
        return bool(answer != "ok")

    def _drop_writer(self) -> None:
        if self._writer is not None:
            with suppress(sqlite3.Error):
                self._writer.close()
            self._writer = None

    def _open_writer(self) -> sqlite3.Connection:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            self._path.touch(mode=0o600, exist_ok=False)
        db = self._connect("mode=rw")
        try:
            if self._is_blank(db):
                db.executescript(_SCHEMA)
            # SQLite gives the files that it makes beside the database the same mode.
            for suffix in ("", "-wal", "-shm"):
                with suppress(FileNotFoundError, PermissionError):
                    os.chmod(f"{self._path}{suffix}", 0o600)
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = FULL")
            db.execute(f"PRAGMA journal_size_limit = {8 << 20}")
            db.execute(_USED_BYTES).fetchall()  # the first read makes the log's files
        except BaseException:
            db.close()
            raise
        self._files = Files.at(self._path)
        return db

    def _open_reader(self) -> sqlite3.Connection:
        self._path.stat()
        # Without a log beside it, it has no writer, and may lie where no log can be made.
        frozen = (
            not os.access(self._path.parent, os.W_OK) and File.at(f"{self._path}-wal") == File()
        )
        db = self._connect("immutable=1" if frozen else "mode=ro")
        try:
            self._is_blank(db)
        except BaseException:
            db.close()
            raise
        return db

    def _connect(self, options: str) -> sqlite3.Connection:
        if not self._path.is_file():
            raise JournalError(f"the journal {self._path} is not a file")
        if not os.access(self._path, os.R_OK):
            raise JournalError(f"can't open the journal {self._path}: Permission denied")
        return sqlite3.connect(
            f"{self._path.as_uri()}?{options}",
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )

    def _is_blank(self, db: sqlite3.Connection) -> bool:
        """Raise unless it is a journal of this format, or holds nothing at all."""
        application, version, tables = db.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application == APPLICATION_ID:
            check_format(version, str(self._path))
            return False
        # SQLite takes a file of one byte for an empty one.
        if application or version or tables or self._path.stat().st_size == 1:
            raise self._foreign()
        return True

    def _foreign(self) -> JournalError:
        return JournalError(f"{self._path} is not a gcd journal: move it, or change journal.path")

    @contextmanager
    def _explaining(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise JournalError(f"can't {verb} the journal {self._path}: {error.strerror}") from None
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorname", "")
            if code == "SQLITE_NOTADB":
                raise self._foreign() from None
            cause = f"{error} ({code})" if code else str(error)
            if code.startswith("SQLITE_CORRUPT"):
                cause += "; move it away, and gcd starts a new one"
            with suppress(OSError):
                if code.startswith(("SQLITE_IOERR", "SQLITE_FULL", "SQLITE_CANTOPEN")):
                    cause += f", with {shutil.disk_usage(self._path.parent).free >> 20} MiB free"
            raise JournalError(f"can't {verb} the journal {self._path}: {cause}") from None


def _checkpoint(db: sqlite3.Connection) -> None:
    """Copy the log into the database, as far as readers allow. The log is durable without it."""
    with suppress(sqlite3.Error):
        db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()


def _next_to_prune(db: sqlite3.Connection, before: float) -> list[int]:
    rows: list[int] = []
    freed = 0
    oldest_first = db.execute(
        "SELECT id, length(records) + length(bodies) FROM commits WHERE newest < ?"
        " ORDER BY newest, id LIMIT ?",
        [before, _PRUNE_STEP_ROWS],
    )
    with closing(oldest_first):
        for row, size in oldest_first:
            if freed >= _PRUNE_STEP_BYTES:
                break
            rows.append(row)
            freed += size
    return rows
