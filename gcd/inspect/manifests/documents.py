"""Splitting a file's text into its documents, whether it is JSON or YAML."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from gcd.inspect.manifests.errors import ManifestError, Place
from gcd.inspect.manifests.yaml_documents import MAX_DEPTH, TOO_DEEP, Document, yaml_documents

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_YAML_LINE = re.compile(r"\n(---|#)")
_NOT_SPACE = re.compile(r"\S")


def documents(text: str, file: str, warn: Callable[[str], None]) -> Iterable[Document]:
    """Each document that is not empty."""
    if _JSON_START.match(text) and not _YAML_LINE.search(text):
        return _json_documents(text, file)
    return yaml_documents(text, file, warn)


def _json_documents(text: str, file: str) -> Iterator[Document]:
    """One may follow another, as from jq or from several runs of kubectl."""
    decoder, number, line, start, end = json.JSONDecoder(), 0, 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        number, start = number + 1, found.start()
        place = Place(file, number, line)
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cut = not text[error.pos :].strip()
            cause = "it ends too soon" if cut else error.msg.removesuffix(" at")
            where = Place(file, number, error.lineno)
            raise ManifestError(where, f"not valid JSON: {cause}") from None
        except ValueError:
            raise ManifestError(place, "a number has too many digits") from None
        except RecursionError:
            raise ManifestError(place, TOO_DEEP) from None
        if _is_too_deep(document):
            raise ManifestError(place, TOO_DEEP)
        yield Document(place, document)


def _is_too_deep(document: Any) -> bool:
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
    return bool(level)
