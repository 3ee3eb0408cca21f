"""Finding the files that some paths stand for, and reading each as text."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import NoReturn

from gcd.inspect.manifests.errors import ManifestError

STANDARD_INPUT = "-"
EXTENSIONS = (".yaml", ".yml", ".json")
MAX_BYTES = 256 * 2**20

# A folder with one of these holds the sources of manifests, and not what would be applied.
_RENDERERS = {
    "chart.yaml": "helm template",
    "kustomization.yaml": "kustomize build",
    "kustomization.yml": "kustomize build",
}


def files_at(path: str) -> Iterator[str]:
    """The path itself or, for a folder, the manifests at any depth below it that aren't hidden."""
    if path == STANDARD_INPUT or not os.path.isdir(path):
        yield path
        return
    visited: set[str] = set()
    for folder, folders, files in os.walk(path, onerror=_unreadable, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in files:
            if renderer := _RENDERERS.get(name.lower()):
                cause = f"it has a {name}; pipe the output of `{renderer}` to gcd, as the file -"
                raise ManifestError(folder, cause)
        for name in sorted(files):
            if name.lower().endswith(EXTENSIONS) and not name.startswith("."):
                yield os.path.join(folder, name)


def name_of(file: str) -> str:
    return "standard input" if file == STANDARD_INPUT else file


def text_of(file: str) -> str:
    """UTF-8, or UTF-16 as PowerShell writes it."""
    piped = file == STANDARD_INPUT
    if piped and (sys.stdin is None or sys.stdin.isatty()):
        raise ManifestError(name_of(file), "nothing is piped to it")
    try:
        with nullcontext(sys.stdin.buffer) if piped else Path(file).open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ManifestError(name_of(file), f"can't be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        cause = f"larger than the limit of {MAX_BYTES >> 20} MiB; split it into several files"
        raise ManifestError(name_of(file), cause)
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        cause = "not UTF-8 or UTF-16 text; save the file as UTF-8"
        raise ManifestError(f"{name_of(file)}:{line}", cause) from None
    # `cat` leaves the byte order mark of each file that it joins.
    return text.replace("\n\ufeff", "\n")


def _unreadable(error: OSError) -> NoReturn:
    raise ManifestError(error.filename, f"can't be read: {error.strerror}")
