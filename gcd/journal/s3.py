"""Commits in an S3 bucket, one object each. Any number of replicas may write.

A key is PREFIX/commits/COUNTDOWN-SEQUENCE-OLDEST-WRITER.jsonl. S3 lists in ascending order only,
so the newest time counts down. A listing then starts at the newest commit, and the keys alone
tell which commits a search needs and which are due for pruning.
"""

import math
import re
import secrets
import threading
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count, islice

import boto3
import msgspec
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from gcd.journal.commits import FORMAT, Commit, Rewrite, StoredCommit, check_format
from gcd.policy.schema import S3Journal
from gcd.ports.journal import JournalError

_END = 10**13 - 1  # milliseconds; the year 2286
_KEY = re.compile(r"(\d{13})-\d{13}-(\d{13})-[0-9a-f]+\.jsonl")
_READ_AHEAD = 8
_DELETE_BATCH = 1000
_ORDER_SAMPLE = 500  # keys; if so many come sorted, the bucket sorts its lists


class _Marker(msgspec.Struct, rename="camel"):
    gcd_journal_format: int


@dataclass(frozen=True, order=True)
class _Listed:
    key: str
    oldest: float
    newest: float
    size: int


class S3Store:
    def __init__(self, settings: S3Journal, *, read_only: bool) -> None:
        folder = settings.prefix.strip("/")
        self.size = 0
        self._size_lock = threading.Lock()
        self._bucket = settings.bucket
        self._folder = f"{folder}/" if folder else ""
        self._commits = f"{self._folder}commits/"
        self._url = f"s3://{self._bucket}/{self._folder}"
        self._writer = secrets.token_hex(8)
        self._sequence = count(_END, -1)
        limits = Config(
            connect_timeout=5, read_timeout=20, retries={"mode": "standard", "max_attempts": 2}
        )
        with self._explaining("open"):
            self._s3 = boto3.Session().client("s3", region_name=settings.region, config=limits)
            self._check_marker(read_only)

    def append(self, commit: Commit) -> None:
        countdown = _END - math.ceil(commit.newest * 1000)
        oldest = math.floor(commit.oldest * 1000)
        name = f"{countdown:013}-{next(self._sequence):013}-{oldest:013}-{self._writer}.jsonl"
        with self._explaining("write"):
            self._put(self._commits + name, commit.index + b"\n" + commit.bodies)
        self._grow(len(commit.index) + 1 + len(commit.bodies))

    def scan(self, since: float, until: float) -> Generator[StoredCommit, None, None]:
        reads: deque[Future[StoredCommit | None]] = deque()
        with self._explaining("read"), ThreadPoolExecutor(_READ_AHEAD) as pool:
            for listed in self._list():
                if listed.newest < since:
                    break
                if listed.oldest <= until:
                    reads.append(pool.submit(self._read, listed))
                if len(reads) >= _READ_AHEAD and (commit := reads.popleft().result()):
                    yield commit
            yield from filter(None, (read.result() for read in reads))

    def prune(self, before: float) -> None:
        with self._explaining("prune"):
            counted, listing = self.size, list(self._list())
            # Other replicas write too. What this one adds during the listing stays counted.
            self._grow(sum(listed.size for listed in listing) - counted)
            old = [listed for listed in listing if listed.newest < before]
            # Oldest first, so that a failure leaves no record without its outcome.
            while old:
                old, batch = old[:-_DELETE_BATCH], old[-_DELETE_BATCH:]
                request = {"Objects": [{"Key": listed.key} for listed in batch], "Quiet": True}
                answer = self._s3.delete_objects(Bucket=self._bucket, Delete=request)
                if errors := answer.get("Errors"):
                    raise JournalError(f"can't prune the journal {self._url}: {errors[0]['Code']}")
                self._grow(-sum(listed.size for listed in batch))

    def rewrite(self, key: str, change: Rewrite) -> None:
        with self._explaining("prune"):
            content = self._get(key)
            if content is None:
                return
            index, _, bodies = content.partition(b"\n")
            if changed := b"\n".join(change(index, bodies) or ()):
                self._put(key, changed)
            else:
                self._s3.delete_object(Bucket=self._bucket, Key=key)
        self._grow(len(changed) - len(content))

    def close(self) -> None:
        self._s3.close()

    def _grow(self, size: int) -> None:
        with self._size_lock:
            self.size += size

    def _check_marker(self, read_only: bool) -> None:
        key = f"{self._folder}format.json"
        content = self._get(key)
        if content is None:
            if not read_only:
                self._put(key, msgspec.json.encode(_Marker(FORMAT)))
            # A running gcd doesn't see its folder being emptied, and writes on with no marker.
            elif not any(self._list_as_it_comes()):
                raise JournalError(f"there is no journal at {self._url}")
            return
        try:
            marker = msgspec.json.decode(content, type=_Marker)
        except (msgspec.MsgspecError, ValueError):
            raise JournalError(
                f"{self._url} is not a gcd journal: change journal.s3.prefix"
            ) from None
        check_format(marker.gcd_journal_format, self._url)

    def _list(self) -> Iterator[_Listed]:
        """Newest first. A directory bucket lists in no order, so all its keys are read at once."""
        rest = self._list_as_it_comes()
        first = list(islice(rest, _ORDER_SAMPLE))
        in_order = first == sorted(first)
        yield from chain(first, rest) if in_order else sorted(chain(first, rest))

    def _list_as_it_comes(self) -> Iterator[_Listed]:
        """Keys that gcd did not make are never read or pruned."""
        paginator = self._s3.get_paginator("list_objects_v2")
        for page in paginator.paginate(Bucket=self._bucket, Prefix=self._commits):
            for item in page.get("Contents", ()):
                if match := _KEY.fullmatch(item["Key"].removeprefix(self._commits)):
                    newest, oldest = (_END - int(match[1])) / 1000, int(match[2]) / 1000
                    yield _Listed(item["Key"], oldest, newest, item["Size"])

    def _read(self, listed: _Listed) -> StoredCommit | None:
        content = self._get(listed.key)
        if content is None:  # pruned since it was listed
            return None
        index, _, bodies = content.partition(b"\n")
        name = f"s3://{self._bucket}/{listed.key}"
        return StoredCommit(listed.key, name, listed.newest, index, lambda: bodies)

    def _get(self, key: str) -> bytes | None:
        try:
            return bytes(self._s3.get_object(Bucket=self._bucket, Key=key)["Body"].read())
        except self._s3.exceptions.NoSuchKey:
            return None

    def _put(self, key: str, content: bytes) -> None:
        self._s3.put_object(Bucket=self._bucket, Key=key, Body=content)

    @contextmanager
    def _explaining(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError, ValueError) as error:
            cause = " ".join(str(error).split())
            raise JournalError(f"can't {verb} the journal {self._url}: {cause}") from None
