"""YAML as a tree of text that remembers its lines.

Scalars stay as they were spelled, since only the schema knows whether `010` or `no` is a name.
The tree is built from the parser's events, so the limits apply before anything is expanded.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from gcd.policy.errors import ConfigError

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 32
MAX_VALUES = 20_000
MAX_TEXT = 8192

_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(frozen=True)
class Node:
    place: str  # file:line


@dataclass(frozen=True)
class Blank(Node):
    pass


@dataclass(frozen=True)
class Text(Node):
    text: str
    quoted: bool = False


@dataclass(frozen=True)
class Items(Node):
    items: tuple[Node, ...]


@dataclass(frozen=True)
class Entry:
    key: Text
    value: Node
    inherited: bool = False  # from a merge key or a preset, so a later entry may replace it


def folded(word: str) -> str:
    """What the spellings of one key or enum value have in common."""
    return word.strip().lower().replace("_", "").replace("-", "").replace(" ", "")


@dataclass(frozen=True)
class Table(Node):
    entries: tuple[Entry, ...]

    def get(self, key: str) -> Node | None:
        found = [entry.value for entry in self.entries if folded(entry.key.text) == folded(key)]
        return found[-1] if found else None

    def text(self, key: str) -> str:
        value = self.get(key)
        return value.text.strip() if isinstance(value, Text) else ""

    def without(self, *keys: str) -> "Table":
        unwanted = {folded(key) for key in keys}
        kept = (entry for entry in self.entries if folded(entry.key.text) not in unwanted)
        return Table(self.place, tuple(kept))

    def having(self, key: str, value: Node) -> "Table":
        return Table(self.place, (*self.without(key).entries, Entry(Text(value.place, key), value)))

    def renaming(self, old: str, new: str) -> "Table":
        entries = (
            replace(e, key=replace(e.key, text=new)) if folded(e.key.text) == old else e
            for e in self.entries
        )
        return Table(self.place, tuple(entries))

    def replacing(self, old: Node, new: Node) -> "Table":
        entries = (replace(e, value=new) if e.value is old else e for e in self.entries)
        return Table(self.place, tuple(entries))

    def over(self, base: "Table") -> "Table":
        inherited = (Entry(entry.key, entry.value, inherited=True) for entry in base.entries)
        return Table(self.place, (*inherited, *self.entries))


def is_blank(node: Node) -> bool:
    return isinstance(node, Blank) or (isinstance(node, Text) and not node.text.strip())


def parse_document(content: str | bytes, source: str) -> Node:
    if len(content) > MAX_BYTES:
        raise ConfigError(f"{source}: the file is larger than the limit of 1 MiB")
    try:
        documents = _Builder(YAML(typ="safe", pure=True).parse(content), source).documents()
    except MarkedYAMLError as error:
        raise ConfigError(_syntax_fault(error, source)) from None
    except ReaderError as error:
        cause = f"not UTF-8 or UTF-16 text, at position {error.position}"
        raise ConfigError(f"{source}: {cause}; save the file as UTF-8") from None
    except (AssertionError, ValueError, OverflowError) as error:  # a bad %YAML line or \U escape
        raise ConfigError(f"{source}: not valid YAML: {error}") from None
    if not documents:
        raise ConfigError(f"{source}: the file is empty; `gcd presets NAME` prints one to edit")
    if len(documents) > 1:
        raise ConfigError(f"{documents[1].place}: a second YAML document; a config has only one")
    return documents[0]


def _syntax_fault(error: MarkedYAMLError, source: str) -> str:
    mark, start = error.problem_mark or error.context_mark, error.context_mark
    cause = str(error.problem or error.context)
    if "'\\t'" in cause:
        cause = "a tab; indent with spaces"
    elif "'`'" in cause:
        cause = "a value can't start with `; quote it, or remove the Markdown fence"
    elif "alias" in str(error.context):
        cause = 'a value that starts with * needs quotes, as in kind: "*"'
    elif "tag" in str(error.context):
        cause = "a value that starts with ! needs quotes"
    elif "mapping values" in cause:
        cause += "; check the indentation, pasted no-break spaces, and values with ': ' in them"
    elif start and start.line != mark.line:
        cause += f", {error.context} from line {start.line + 1}"
    return f"{source}:{mark.line + 1}: not valid YAML: {cause}"


class _Builder:
    def __init__(self, stream: Iterator[Any], source: str) -> None:
        self._events = stream
        self._source = source
        self._anchors: dict[str, tuple[Node, int, int]] = {}  # the node, its size and its height
        self._values = 0

    def documents(self) -> list[Node]:
        found = []
        for event in self._events:
            if isinstance(event, events.DocumentStartEvent):
                found.append(self._build(next(self._events), depth=0)[0])
        return [node for node in found if not isinstance(node, Blank)]

    def _build(self, event: Any, depth: int) -> tuple[Node, int]:
        """The node that starts with this event, and its height."""
        place = f"{self._source}:{event.start_mark.line + 1}"
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise ConfigError(
                    f"{place}: no anchor &{event.anchor} ends before this alias; "
                    "a value that starts with * needs quotes"
                )
            node, size, height = self._anchors[event.anchor]
            self._spend(size, depth + height, place)
            return node, height
        before, height = self._values, 0
        self._spend(1, depth, place)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise ConfigError(f"{place}: YAML reads {event.tag} as a tag; put the value in quotes")
        if isinstance(event, events.ScalarEvent):
            node = _scalar(event, place)
        else:
            children = []
            while not isinstance(inner := next(self._events), events.CollectionEndEvent):
                child, below = self._build(inner, depth + 1)
                children.append(child)
                height = max(height, below + 1)
            is_list = isinstance(event, events.SequenceStartEvent)
            node = Items(place, tuple(children)) if is_list else _table(children, place)
        if event.anchor:
            self._anchors[event.anchor] = (node, self._values - before, height)
        return node, height

    def _spend(self, values: int, depth: int, place: str) -> None:
        self._values += values
        if depth > MAX_DEPTH:
            raise ConfigError(f"{place}: nested deeper than the limit of {MAX_DEPTH} levels")
        if self._values > MAX_VALUES:
            raise ConfigError(
                f"{place}: over the limit of {MAX_VALUES:,} keys and values, with aliases expanded"
            )


def _scalar(event: Any, place: str) -> Node:
    if len(event.value) > MAX_TEXT:
        raise ConfigError(f"{place}: a value is longer than the limit of {MAX_TEXT:,} characters")
    quoted = bool(event.style) or event.tag == "tag:yaml.org,2002:str"
    if not quoted and event.value in _NULLS:
        return Blank(place)
    # The scanner leaves a bell where it folded a line of a > block.
    return Text(place, event.value.replace("\a", ""), quoted)


def _table(children: list[Node], place: str) -> Table:
    own: dict[str, Entry] = {}
    bases: list[Node] = []
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key, Text):
            raise ConfigError(f"{key.place}: a key must be text; is this an unrendered template?")
        if key.text == "<<" and not key.quoted:
            bases += value.items if isinstance(value, Items) else [value]
        elif key.text in own:
            raise ConfigError(duplicate_key(key, own[key.text].key))
        else:
            # A blank value starts where the next token does, which may be lines later.
            own[key.text] = Entry(key, Blank(key.place) if isinstance(value, Blank) else value)
    table = Table(place, tuple(own.values()))
    for base in bases:
        if not isinstance(base, Table):
            raise ConfigError(f"{place}: << takes a mapping, or a list of mappings")
        table = table.over(base)
    return table


def duplicate_key(key: Text, first: Text) -> str:
    return f"{key.place}: duplicate key {key.text!r}, first on line {line_of(first)}"


def line_of(node: Node) -> str:
    return node.place.rpartition(":")[2]
