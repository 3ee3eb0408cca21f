"""Writing a provider's new tokens into its kubeconfig, and changing no other byte."""

import json
import os
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from gcd.kube.kubeconfig import Context

LOCK_PATIENCE = 2.0


class NotSavedError(Exception):
    """The kubeconfig is as it was."""


def save_settings(context: Context, changes: dict[str, str]) -> None:
    path = context.user_file
    if not path.is_file() or not os.access(path, os.W_OK):
        raise NotSavedError("it is not a writable file")
    try:
        with _locked(path):
            text = path.read_bytes().decode()
            for key, value in changes.items():
                text = _with_setting(text, context.user_name, key, value)
            _replace(path.resolve(), text.encode())
    except OSError as error:
        raise NotSavedError((error.strerror or "it can't be written").lower()) from None
    except (YAMLError, ValueError, LookupError, TypeError, AttributeError):
        raise NotSavedError("the user's entry can't be changed without changing more") from None


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Hold the lock that kubectl takes to write a kubeconfig."""
    lock, deadline = Path(f"{path}.lock"), time.monotonic() + LOCK_PATIENCE
    while True:
        with suppress(FileExistsError):
            lock.touch(0o600, exist_ok=False)
            break
        if time.monotonic() > deadline:
            raise NotSavedError(f"{lock} exists")
        time.sleep(0.05)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def _with_setting(text: str, user: str, key: str, value: str) -> str:
    """Edit the text, and raise ValueError unless that one value is all that it changes."""
    expected = YAML(typ="safe", pure=True).load(text)
    position = [entry.get("name") for entry in expected["users"]].index(user)
    expected["users"][position]["user"]["auth-provider"]["config"][key] = value

    node = _fields(YAML(typ="safe", pure=True).compose(text))["users"].value[position]
    for name in ("user", "auth-provider", "config"):
        node = _fields(node)[name]
    quoted = json.dumps(value)  # which is YAML too
    if old := _fields(node).get(key):
        start = old.start_mark.index
        end = start + len(text[start : old.end_mark.index].rstrip())
        edited = text[:start] + (quoted if end > start else f" {quoted}") + text[end:]
    else:
        first = node.value[0][0].start_mark
        newline = "\r\n" if "\r\n" in text else "\n"
        gap = ", " if node.flow_style else newline + " " * first.column
        name = json.dumps(key) if node.flow_style else key
        edited = f"{text[: first.index]}{name}: {quoted}{gap}{text[first.index :]}"
    if YAML(typ="safe", pure=True).load(edited) != expected:
        raise ValueError
    return edited


def _fields(mapping: Any) -> dict[str, Any]:
    return {key.value: value for key, value in mapping.value}


def _replace(path: Path, content: bytes) -> None:
    """Put a whole new file in place, with the same owner and mode, so a crash leaves no half."""
    before = path.stat()
    descriptor, draft = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            os.fchown(descriptor, before.st_uid, before.st_gid)
            os.fchmod(descriptor, stat.S_IMODE(before.st_mode))
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
