"""Writing YAML that means the same in version 1.1, which kubectl and Helm read, and in 1.2."""

import json
import re
import sys
from collections.abc import Iterator
from typing import Any, TextIO

from ruamel.yaml import YAML, events
from ruamel.yaml.tag import Tag

# Text that some reader would take for a Boolean, a null, a merge key, a number or a time.
_AMBIGUOUS = re.compile(r"(?i)|y|n|yes|no|on|off|true|false|null|~|=|<<|[-+.0-9].*")


def needs_quotes(text: str) -> bool:
    return _AMBIGUOUS.fullmatch(text) is not None


def write_yaml(document: Any, stream: TextIO) -> None:
    """Write a document of JSON's types. No tree of nodes is built, so memory stays flat."""
    yaml = YAML(typ="safe", pure=True)
    yaml.allow_unicode = False  # escapes show what would be invisible in a terminal
    yaml.width = sys.maxsize
    yaml.emit(_stream(document), stream)


def _stream(document: Any) -> Iterator[events.Event]:
    yield events.StreamStartEvent()
    yield events.DocumentStartEvent()
    yield from _events(document)
    yield events.DocumentEndEvent()
    yield events.StreamEndEvent()


def _events(value: Any) -> Iterator[events.Event]:
    if isinstance(value, dict):
        yield events.MappingStartEvent(None, None, True)
        for key, item in value.items():
            yield from _events(key)
            yield from _events(item)
        yield events.MappingEndEvent()
    elif isinstance(value, list):
        yield events.SequenceStartEvent(None, None, True)
        for item in value:
            yield from _events(item)
        yield events.SequenceEndEvent()
    else:
        yield _scalar(value)


def _scalar(value: Any) -> events.ScalarEvent:
    style = None
    if isinstance(value, str):
        text, style = value, '"' if needs_quotes(value) else None
    else:
        text = json.dumps(value)
        if isinstance(value, float) and "." not in text:
            text = text.replace("e", ".0e")  # YAML 1.1 reads 1e-07 as text
    # No tag is written. The emitter is slow with one, but asks for that of an empty text.
    tag = None if text else Tag(suffix="tag:yaml.org,2002:str")
    return events.ScalarEvent(None, tag, (True, True, True), text, style=style)
