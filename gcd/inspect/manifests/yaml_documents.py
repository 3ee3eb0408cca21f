"""YAML as kubectl reads it: version 1.1, with times left as text and every key a string.

Values are built from the parser's events, so the limits apply before an alias is expanded.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import Reader

from gcd.inspect.manifests.errors import ManifestError, Place

MAX_DEPTH = 200
MAX_ALIASED = 4_000_000  # characters that the aliases of one file may stand for
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"

_CONSTANTS: dict[str, bool | None] = {
    spelling: value
    for words, value in (("null ~", None), ("true yes on y", True), ("false no off n", False))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_NUMBER = re.compile(r"[-+]?(0[xob][0-9a-fA-F]+|(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?)")
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_TEMPLATE = "it has {{ }}, so it may be a template; give the output of `helm template`"


class Document(NamedTuple):
    place: Place
    value: Any
    item_lines: Sequence[int] = ()  # where each of a list's items begins, if that is known


class _Value(NamedTuple):
    value: Any
    size: int  # in characters, with aliases expanded
    height: int


def yaml_documents(
    text: str, file: str, warn: Callable[[str], None], *, pure: bool = False
) -> list[Document]:
    """Unless `pure`, it uses libyaml where that is installed, which is several times faster."""
    if control := Reader.NON_PRINTABLE.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise ManifestError(f"{file}:{line}", "a control character, such as a terminal's colour")
    builder = _Builder(YAML(typ="safe", pure=pure).parse(text), file)
    try:
        found = list(builder.documents())
    except MarkedYAMLError as error:
        if not pure and error.problem == "found unexpected ':'":
            # kubectl takes {image: nginx:1}, and ruamel's copy of libyaml does not.
            return yaml_documents(text, file, warn, pure=True)
        line = (error.problem_mark or error.context_mark).line
        raise ManifestError(builder.at(line), _syntax_fault(error, text, line)) from None
    except (AssertionError, ValueError, OverflowError):
        cause = "not valid YAML: a bad %YAML line or escape"
        raise ManifestError(builder.at(builder.line), cause) from None
    for place in builder.repeated_keys:
        warn(f"{place}: a key is repeated, and only its last counts")
    return found


def _syntax_fault(error: MarkedYAMLError, text: str, line: int) -> str:
    """The parser's own words are left out, as they quote the text."""
    start = error.context_mark.line if error.context_mark else line
    # The parser may notice a fault only on the next line.
    near = "\n".join(text.split("\n", line + 1)[max(line - 1, 0) : line + 1])
    if "{{" in near:
        return f"not valid YAML: {_TEMPLATE}"
    if re.search(r"^ *\t", near, re.MULTILINE):
        return "not valid YAML: a tab; indent with spaces"
    if "\xa0" in near:
        return "not valid YAML: a no-break space; replace it with a space"
    if "```" in near:
        return "not valid YAML: remove the Markdown fence"
    if text.lstrip().startswith(("//", "/*")):
        return "not valid JSON: remove the comment"
    since = f", from line {start + 1} on" if start != line else ""
    return f"not valid YAML: check the indentation, quotes and brackets{since}"


class _Builder:
    def __init__(self, stream: Iterator[Any], file: str) -> None:
        self.line = 0  # where the document began, from 0 as in the parser's marks
        self.repeated_keys: list[Place] = []
        self._events = stream
        self._file = file
        self._number = 1
        self._anchors: dict[str, _Value] = {}
        self._aliased = 0
        self._lines: dict[int, list[int]] = {}  # for each outer list of the document, by its id

    def at(self, line: int) -> Place:
        return Place(self._file, self._number, line + 1)

    def documents(self) -> Iterator[Document]:
        for event in self._events:
            if isinstance(event, events.DocumentStartEvent):
                first = next(self._events)
                self.line, self._lines = first.start_mark.line, {}
                document = self._build(first, 0).value
                next(self._events)  # its end, so that a fault there still counts as its own
                if document not in (None, {}):
                    items = document.get("items") if isinstance(document, dict) else document
                    yield Document(self.at(self.line), document, self._lines.get(id(items), ()))
                    self._number += 1

    def _fault(self, event: Any, cause: str) -> ManifestError:
        return ManifestError(self.at(event.start_mark.line), cause)

    def _build(self, event: Any, depth: int) -> _Value:
        """The value that starts with this event."""
        if depth > MAX_DEPTH:
            raise self._fault(event, TOO_DEEP)
        if isinstance(event, events.AliasEvent):
            return self._alias(event, depth)
        if event.tag and not str(event.tag).startswith("tag:yaml.org,2002:"):
            raise self._fault(event, "a value that starts with ! needs quotes")
        if isinstance(event, events.ScalarEvent):
            built = _Value(_scalar(event), len(event.value) + 1, 0)
        else:
            starts, values, size, height = [], [], 1, 0
            while not isinstance(inner := next(self._events), events.CollectionEndEvent):
                child = self._build(inner, depth + 1)
                starts.append(inner)
                values.append(child.value)
                size, height = size + child.size, max(height, child.height + 1)
            is_list = isinstance(event, events.SequenceStartEvent)
            if is_list and depth < 2:
                self._lines[id(values)] = [start.start_mark.line + 1 for start in starts]
            built = _Value(values if is_list else self._mapping(starts, values), size, height)
        if event.anchor:
            self._anchors[event.anchor] = built
        return built

    def _alias(self, event: Any, depth: int) -> _Value:
        if (built := self._anchors.get(event.anchor)) is None:
            cause = "no anchor ends before this alias; a value that starts with * needs quotes"
            raise self._fault(event, cause)
        self._aliased += built.size
        if self._aliased > MAX_ALIASED:
            cause = f"aliases stand for more than the limit of {MAX_ALIASED:,} characters"
            raise self._fault(event, cause)
        if depth + built.height > MAX_DEPTH:
            raise self._fault(event, TOO_DEEP)
        return built

    def _mapping(self, starts: list[Any], values: list[Any]) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event, key, value in zip(starts[::2], values[::2], values[1::2], strict=True):
            if isinstance(key, dict | list):
                raise self._fault(event, _TEMPLATE if isinstance(key, dict) else "a list as a key")
            if not isinstance(key, str):
                key = str(key).lower()
            if key == "<<":
                for base in value if isinstance(value, list) else [value]:
                    if not isinstance(base, dict):
                        raise self._fault(event, "<< takes a mapping, or a list of mappings")
                    merged = base | merged
                continue
            if key in own and key in ("kind", "metadata") and "apiVersion" in own:
                raise self._fault(event, f"a second {key}; is the --- between two objects missing?")
            if own.get(key, value) != value:
                self.repeated_keys.append(self.at(event.start_mark.line))
            own[key] = value
        return merged | own if merged else own


def _scalar(event: Any) -> Any:
    text: str = event.value
    if event.style or (event.tag and str(event.tag).endswith((":str", ":binary"))):
        return text.replace("\a", "")  # the scanner leaves a bell where it folded a line
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if text[0] != "_" and _NUMBER.fullmatch(digits := text.replace("_", "")):
        with suppress(ValueError):
            return int(digits, 8 if _OCTAL.fullmatch(digits) else 0)
        with suppress(ValueError):
            # Too large a number, such as the commit 12e4567, stays text.
            return text if abs(number := float(digits)) == float("inf") else number
    return text
