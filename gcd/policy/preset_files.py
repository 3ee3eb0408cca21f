"""The shipped presets, and how the keys beside `preset:` change their policies."""

from functools import cache
from importlib.resources import files

from gcd.policy.document import (
    Items,
    Node,
    Table,
    Text,
    duplicate_key,
    folded,
    is_blank,
    parse_document,
)
from gcd.policy.errors import ConfigError
from gcd.policy.known_kinds import known_kind
from gcd.policy.reader import nearest

_FOLDER = files("gcd.policy") / "presets"
# Beside a preset, these go to each of its dependents.
SCOPE_KEYS = ("namespaces", "excludeNamespaces")
_LOUD_WHEN_BLANK = {folded(key) for key in (*SCOPE_KEYS, "mode", "ownerKinds", "dependents")}
# The filters of an entry of dependents, and how two of one sort are joined so that both apply.
_FILTERS = {"selector": "{},{}", "where": "({}) && ({})", "namePattern": r"(?=(?:{})\Z)(?:{})"}
# A new list that names one of the preset's kinds keeps these, unless it gives its own.
_KEPT_FOR_A_KIND = ("contents", "ifServed")


def preset_names() -> list[str]:
    names = (file.name for file in _FOLDER.iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def find_preset(spelling: str, place: str = "") -> str:
    names = preset_names()
    for name in names:
        if folded(name) == folded(spelling):
            return name
    cause = f"unknown preset {spelling!r}; {nearest(spelling, names)}"
    raise ConfigError(f"{place}: {cause}" if place else cause)


def preset_text(name: str) -> str:
    """The preset's file, which is itself a config."""
    return (_FOLDER / f"{find_preset(name)}.yaml").read_text(encoding="utf-8")


def preset_summary(name: str) -> str:
    """The comment on the file's first line."""
    return preset_text(name).partition("\n")[0].removeprefix("# ")


@cache
def _policies(name: str) -> list[Table]:
    document = parse_document(preset_text(name), f"preset {name}")
    assert isinstance(document, Table)
    return [each.renaming("objects", "dependents") for each in _tables(document.get("policies"))]


def _tables(node: Node | None) -> list[Table]:
    items = node.items if isinstance(node, Items) else ()
    return [item for item in items if isinstance(item, Table)]


def expand(entry: Table) -> list[Table]:
    """The policies that a `preset:` entry stands for."""
    spelled = [each for each in entry.entries if folded(each.key.text) == "preset"]
    if not entry.text("preset") or sum(not each.inherited for each in spelled) > 1:
        raise ConfigError(f"{entry.place}: preset takes one name; give each preset its own entry")
    name = find_preset(entry.text("preset"), spelled[-1].value.place)
    for table in (entry, *_tables(entry.get("dependents"))):
        _refuse_repeats(table)
    policies = _policies(name)
    if len(policies) > 1 and entry.get("owner"):
        raise ConfigError(
            f"{entry.place}: preset {name} has several policies, each with its own owner; "
            f"copy the output of `gcd presets {name}` and edit that"
        )
    return [_override(policy, entry.without("preset"), name) for policy in policies]


def _refuse_repeats(table: Table) -> None:
    """Merging would keep one spelling of a key, and hide the other from the reader."""
    first: dict[str, Text] = {}
    for key in (entry.key for entry in table.entries if not entry.inherited):
        if (earlier := first.setdefault(folded(key.text), key)) is not key:
            raise ConfigError(duplicate_key(key, earlier))


def _override(policy: Table, entry: Table, preset: str) -> Table:
    # An empty section says nothing, so it must not undo the preset's own.
    silent = [e.key.text for e in entry.entries if is_blank(e.value)]
    entry = entry.without(*(key for key in silent if folded(key) not in _LOUD_WHEN_BLANK))
    merged = _merged(entry.without(*SCOPE_KEYS), policy)
    _refuse_one_time_for_all(merged, entry, preset)
    if isinstance(name := entry.get("name"), Text):
        suffix = policy.text("name").removeprefix(preset)
        merged = merged.having("name", Text(name.place, name.text.strip() + suffix))
    dependents = merged.get("dependents")
    if isinstance(dependents, Items):
        own = _tables(policy.get("dependents")) if entry.get("dependents") else []
        items = (
            _scoped(_guarded(item, own), entry) if isinstance(item, Table) else item
            for item in dependents.items
        )
        merged = merged.having("dependents", Items(dependents.place, tuple(items)))
    return merged


def _merged(ours: Table, theirs: Table) -> Table:
    merged = ours.over(theirs)
    for entry in ours.entries:
        value, base = entry.value, theirs.get(entry.key.text)
        if isinstance(value, Table) and isinstance(base, Table) and not _stands_alone(value):
            merged = merged.replacing(value, _merged(value, base))
    return merged


def _stands_alone(table: Table) -> bool:
    """A whole link or source replaces the preset's, since a mix of two would mean neither."""
    return any(table.get(key) for key in ("kind", "anyOf", "label", "annotation", "field"))


def _guarded(item: Table, own: list[Table]) -> Table:
    """Keep the preset's filters on a new list of kinds, since they tell look-alikes apart."""
    wanted = known_kind(item.text("kind"))
    same = [each for each in own if wanted and known_kind(each.text("kind")) == wanted]
    # A kind that the preset doesn't name must pass the filters of all that it does.
    for key, both in _FILTERS.items():
        for theirs in dict.fromkeys(filter(None, (model.text(key) for model in same or own))):
            ours = item.get(key)
            if ours is None:
                item = item.having(key, Text(item.place, theirs))
            elif isinstance(ours, Text) and ours.text.strip():
                item = item.having(key, Text(ours.place, both.format(theirs, ours.text.strip())))
    for key in _KEPT_FOR_A_KIND:
        if same and item.get(key) is None and (value := same[0].get(key)):
            item = item.having(key, value)
    return item


def _refuse_one_time_for_all(merged: Table, entry: Table, preset: str) -> None:
    """A preset over every kind picks objects by their TTL marks, so a fixed time picks them all."""
    expire = merged.get("expire")
    if not isinstance(expire, Table):
        return
    if all(each.text("kind") != "*" for each in _tables(merged.get("dependents"))):
        return
    for key in ("after", "at"):
        value = expire.get(key)
        sources = [value] if isinstance(value, Table) else _tables(value)
        if expire.text(key) or any(source.get("default") for source in sources):
            raise ConfigError(
                f"{entry.place}: preset {preset} reads each object's own TTL, so a fixed "
                f"expire.{key} would take every object; name the kinds under objects, "
                "or write a policy of your own"
            )


def _scoped(item: Table, entry: Table) -> Table:
    for key in SCOPE_KEYS:
        ours, theirs = entry.get(key), item.get(key)
        if ours is None:
            continue
        if key == "namespaces" and not entry.get("dependents"):
            theirs = None  # the preset's own is only ever "*"
        if key == "namespaces" and theirs:
            raise ConfigError(f"{ours.place}: give namespaces here or under dependents, not both")
        if isinstance(ours, Items) and isinstance(theirs, Items):
            ours = Items(ours.place, theirs.items + ours.items)
        elif theirs and not isinstance(theirs, Items):
            continue  # the reader reports it
        item = item.having(key, ours)
    return item
