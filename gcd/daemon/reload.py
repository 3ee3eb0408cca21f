"""Following the config file."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from gcd.policy.document import MAX_BYTES
from gcd.policy.errors import ConfigError
from gcd.policy.loader import load_config
from gcd.policy.schema import Config

POLL = 1.0
# Half a file may be a valid config that lacks a selector, so a change must first hold still.
STEADY_POLLS = 3
STEADY_WHEN_ASKED = 0.2


class ConfigFile:
    """It compares contents, so an edit, a rename and a ConfigMap's swap of links all count."""

    def __init__(self, path: Path, *, dry_run: bool = False) -> None:
        self._path = path
        self._dry_run = dry_run
        self._content = self._read()
        self._asked = asyncio.Event()

    @property
    def path(self) -> Path:
        return self._path

    def load(self) -> Config:
        config = load_config(self._path)
        return config.as_report() if self._dry_run else config

    def ask(self) -> None:
        """Reload now, changed or not."""
        self._asked.set()

    async def until_due(self) -> None:
        latest, steady = self._content, 0
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL):
                    await self._asked.wait()
            asked = self._asked.is_set()
            content = await asyncio.to_thread(self._read)
            latest, steady = content, steady + 1 if content == latest else 0
            if asked or (content != self._content and steady >= STEADY_POLLS):
                self._asked.clear()
                self._content = content
                return

    async def reload(self) -> Config:
        """The content that `until_due` saw, or ConfigError."""
        if self._content is None and os.path.exists(self._path) and not os.path.isfile(self._path):
            raise ConfigError(f"{self._path}: only a regular file can be read again")
        written = await asyncio.to_thread(self._written)
        try:
            config = await asyncio.to_thread(self.load)
        except ValueError as error:  # such as a path that the system can't take
            raise ConfigError(f"{self._path}: {error}") from None
        await asyncio.sleep(STEADY_WHEN_ASKED)
        # The same content may have been written again, with only half there when it was loaded.
        latest = await asyncio.to_thread(lambda: (self._read(), self._written()))
        if latest != (self._content, written):
            self._content = None
            raise ConfigError(f"{self._path}: it is still being written")
        return config

    def _written(self) -> int | None:
        with suppress(OSError):
            return self._path.stat().st_mtime_ns
        return None

    def _read(self) -> bytes | None:
        with suppress(OSError):
            if self._path.is_file():  # reading a pipe would use it up
                with self._path.open("rb") as file:
                    return file.read(MAX_BYTES + 1)
        return None


def with_fixed_keys(new: Config, running: Config) -> tuple[Config, list[str]]:
    """Put back what only a restart can change, and name the keys that differed."""
    fixed = {key: getattr(running, key) for key in ("instance", "http", "journal")}
    ignored = [key for key, value in fixed.items() if getattr(new, key) != value]
    if new.limits.workers != running.limits.workers:
        fixed["limits"] = new.limits.model_copy(update={"workers": running.limits.workers})
        ignored.append("limits.workers")
    return new.model_copy(update=fixed), ignored
