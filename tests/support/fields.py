"""Building objects from the field paths that `plan` prints."""

import re

# Below these, the rest of a path is one key, which may hold dots.
_KEYED = re.compile(r"(.*?\b(?:annotations|labels))\.(.+)|(parameters)\.(.+)")


def at(path, value):
    """An object that has only this field. `[]` in the path marks a list of one."""
    keyed = _KEYED.fullmatch(path)
    if keyed:
        path, key = filter(None, keyed.groups())
        value = {key: value}
    for key in reversed(path.split(".")):
        value = {key[:-2]: [value]} if key.endswith("[]") else {key: value}
    return value


def overlay(base, *layers):
    """Merge mappings by key, and lists by position. None removes a key."""
    for layer in layers:
        if isinstance(base, dict) and isinstance(layer, dict):
            merged = base | {key: overlay(base.get(key), value) for key, value in layer.items()}
            base = {key: value for key, value in merged.items() if value is not None}
        elif isinstance(base, list) and isinstance(layer, list):
            base = [*map(overlay, base, layer), *base[len(layer) :], *layer[len(base) :]]
        else:
            base = layer
    return base
