"""Opening the journal that a config names."""

import asyncio
import os
import time
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_state_path

from gcd.journal.commits import Store
from gcd.journal.log import Log
from gcd.journal.room import Retention
from gcd.journal.sealing import Key
from gcd.journal.sqlite import SqliteStore
from gcd.policy import schema
from gcd.ports.journal import JournalError


def journal_path(settings: schema.Journal) -> Path:
    if settings.path:
        return Path(settings.path).expanduser()
    # systemd lists every StateDirectory of the unit, with colons between.
    state = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
    return (Path(state) if state else user_state_path("gcd")) / "journal.db"


async def open_journal(
    settings: schema.Journal, *, read_only: bool = False, now: Callable[[], float] = time.time
) -> Log:
    """Raise JournalError if it can't be used. A reader makes no journal, and prunes none.

    `now` is the clock that records are dated by, so that no other clock prunes them early.
    """
    key = await asyncio.to_thread(_load_key, settings, read_only)
    store = await asyncio.to_thread(_open_store, settings, read_only)
    retention = Retention(settings.max_age, settings.max_size_mib << 20, now)
    return Log(store, key, None if read_only else retention)


def _load_key(settings: schema.Journal, read_only: bool) -> Key | str:
    if not settings.key_file:
        return "no key was given: set journal.keyFile, or give --key-file"
    try:
        return Key(settings.key_file)
    except JournalError as error:
        # A reader can still bring back everything but the Secrets.
        if read_only:
            return str(error)
        raise


def _open_store(settings: schema.Journal, read_only: bool) -> Store:
    if settings.s3:
        from gcd.journal.s3 import S3Store

        return S3Store(settings.s3, read_only=read_only)
    return SqliteStore(journal_path(settings), read_only=read_only)
