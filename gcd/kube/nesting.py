"""Flattening JSON that is nested too deeply for a recursive decoder.

The API server stores 10,000 levels, and Python decodes about 1,000.
"""

import re
from collections.abc import Iterator

KEPT_DEPTH = 100  # levels of an object that keep their shape

_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_STRINGS = re.compile(_STRING)
_UP_TO_A_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|' + _STRING + rb")*+([\[\]{}])")


def flatten(document: bytes, wrappers: int) -> tuple[bytes, list[bytes]]:
    """Replace whatever lies below KEPT_DEPTH with a list of its distinct strings, keys included.

    The objects lie `wrappers` levels down: 2 in a list, 1 in an event. Return the new document,
    and each object that was changed.
    """
    result, changed = bytearray(), []
    copied = depth = object_at = too_deep_at = 0
    for position, opens in _brackets(document):
        if opens:
            depth += 1
            if depth == wrappers + 1:
                object_at = len(result) + position - copied
            elif depth == wrappers + KEPT_DEPTH + 1:
                too_deep_at = position
            continue
        if depth == wrappers + KEPT_DEPTH + 1:
            strings = dict.fromkeys(_STRINGS.findall(document, too_deep_at, position))
            result += document[copied:too_deep_at] + b"[" + b",".join(strings) + b"]"
            copied = position + 1
        elif depth == wrappers + 1 and len(result) > object_at:
            changed.append(bytes(result[object_at:]) + document[copied : position + 1])
        depth -= 1
    return bytes(result) + document[copied:], changed


def _brackets(document: bytes) -> Iterator[tuple[int, bool]]:
    """The position of each bracket outside a string, and whether it opens."""
    position = 0
    while found := _UP_TO_A_BRACKET.match(document, position):
        position = found.end()
        yield position - 1, found[1] in b"[{"
