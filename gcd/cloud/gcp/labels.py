"""How gcd's tags are spelled as Compute Engine labels. This is a stored format.

A label has at most 63 lower-case letters, digits, `_` and `-`. So the key gcd/x becomes gcd-x, and
its value is written in the first of these ways that fits:

- as it is: `true`;
- as a time without colons: `2027-02-25t093000z`;
- as `v1n<parts>-` and the text, with `_` and two hex digits for each other byte. What exceeds 63
  characters goes on in the labels gcd-x_2, gcd-x_3 and so on.

A later version or a damaged value is read as it stands, so the core finds it unreadable.
"""

import re
from collections.abc import Mapping
from urllib.parse import unquote

from gcd.core.disks.tags import PREFIX, RECORD, opt_out
from gcd.core.model import keys

FORMAT = 1
LONGEST = 63
MOST_LABELS = 64

_OWN = "gcd-"
_RECORD = "gcd-cluster-"
_PLAIN = re.compile(rf"[-_a-z0-9]{{1,{LONGEST}}}")
_TIME = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})T([0-9]{2}):([0-9]{2}):([0-9]{2})Z")
_TIME_LABEL = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})t([0-9]{2})([0-9]{2})([0-9]{2})z")
_HEADER = re.compile(r"v([0-9]+)n([0-9]{2})-")
_HEADER_LENGTH = len(f"v{FORMAT}n00-")
_ESCAPED = re.compile(r"(?:[-a-z0-9]|_[0-9a-f]{2})*")
_PART = re.compile(r"(.+)_[0-9]+")


def _loosely(key: str) -> str:
    return re.sub("[./_]", "-", key)


_OPT_OUTS = {_loosely(key): key for key in (*keys.OPT_OUT_KEYS, keys.KEEP_UNTIL)}


def label_key(tag: str) -> str:
    return tag.replace("/", "-")


def with_tags(labels: Mapping[str, str], tags: Mapping[str, str]) -> dict[str, str]:
    """These labels, with those tags set. An empty value removes one of gcd's."""
    result = dict(labels)
    for tag, value in tags.items():
        if tag.startswith(PREFIX):
            key = label_key(tag)
            result = {k: v for k, v in result.items() if key not in (k, _continues(k))}
            parts = enumerate(_spell(value), 1)
            result |= {key if n == 1 else f"{key}_{n}": part for n, part in parts}
        elif tag not in keys.OPT_OUT_KEYS:  # `tags_of` adds those beside the labels that mean them
            result[tag] = value
    return result


def tags_of(labels: Mapping[str, str]) -> dict[str, str]:
    tags = {}
    for key, value in labels.items():
        if not key.startswith(_OWN):
            tags[key] = value
        elif key.startswith(_RECORD) and not _continues(key):
            tags[RECORD + key.removeprefix(_RECORD)] = _read(key, labels)
        elif not _continues(key):
            tags[PREFIX + key.removeprefix(_OWN)] = _read(key, labels)
    for key in labels:
        if tag := _OPT_OUTS.get(_loosely(key)):
            _add_opt_out(tags, tag, _read(key, labels))
    return tags


def _add_opt_out(tags: dict[str, str], tag: str, value: str) -> None:
    """A person may write `_` or `-` for any character that a label can't hold, or no value."""
    if tag == keys.KEEP_UNTIL:
        if tag not in tags or keys.kept_until({tag: value}) > keys.kept_until(tags):
            tags[tag] = value
    elif tag == keys.KEEP:
        if opt_out({tag: value}):
            tags[tag] = value or "true"
    elif opt_out({tag: (meant := re.sub("[-_]", "=", value))}):  # as in prune=false
        tags[tag] = meant


def _continues(key: str) -> str:
    """The label whose value this one continues, or nothing."""
    part = _PART.fullmatch(key)
    return part[1] if part else ""


def _spell(value: str) -> list[str]:
    if not value:
        return []
    if _PLAIN.fullmatch(value) and not (_HEADER.match(value) or _TIME_LABEL.fullmatch(value)):
        return [value]
    if time := _TIME.fullmatch(value):
        return [time.expand(r"\1t\2\3\4z")]
    body = re.sub("[^-a-z0-9]+", lambda found: "_" + found[0].encode().hex("_"), value)
    count = -(-(_HEADER_LENGTH + len(body)) // LONGEST)
    text = f"v{FORMAT}n{count:02}-{body}"
    return [text[start : start + LONGEST] for start in range(0, len(text), LONGEST)]


def _read(key: str, labels: Mapping[str, str]) -> str:
    first = labels[key]
    if time := _TIME_LABEL.fullmatch(first):
        return time.expand(r"\1T\2:\3:\4Z")
    header = _HEADER.match(first)
    if not header or header[1] != str(FORMAT):
        return first
    parts = [first, *(labels.get(f"{key}_{n}", "") for n in range(2, int(header[2]) + 1))]
    body = "".join(parts)[header.end() :]
    whole = parts[-1] and all(len(part) == LONGEST for part in parts[:-1])
    return unquote(body.replace("_", "%")) if whole and _ESCAPED.fullmatch(body) else first
