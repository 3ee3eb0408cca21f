"""Reads a config file, or presets, into a Config."""

import os
from collections.abc import Iterable
from pathlib import Path

from gcd.policy.document import MAX_BYTES, Items, Node, Table, Text, folded, line_of, parse_document
from gcd.policy.errors import ConfigError
from gcd.policy.label_selector import with_selectors_as_text
from gcd.policy.preset_files import expand, preset_names
from gcd.policy.reader import Reader
from gcd.policy.schema import Config

__all__ = ["load_config", "parse_config", "preset_config", "preset_names"]

MAX_FAULTS = 20


def load_config(path: Path) -> Config:
    """Relative paths in the file are made relative to its folder."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except IsADirectoryError:
        raise ConfigError(f"{path}: is a directory; name the config file in it") from None
    except OSError as error:
        raise ConfigError(f"{path}: can't read the config: {error.strerror}") from None
    # Symlinks stay unresolved: a mounted ConfigMap's real folder changes with each update.
    return _with_paths_under(parse_config(content, str(path)), path.absolute().parent)


def parse_config(text: str | bytes, source_name: str = "config") -> Config:
    document = parse_document(text, source_name)
    if not isinstance(document, Table):
        raise ConfigError(f"{document.place}: a config is a mapping, with keys such as policies")
    if document.get("apiVersion") and document.get("kind"):
        raise ConfigError(f"{document.place}: this is a Kubernetes manifest, not a gcd config")
    return _read(document)


def preset_config(names: Iterable[str]) -> Config:
    """A config in report mode with these presets and nothing else."""
    empty = Table("presets", ())
    entries = tuple(empty.having("preset", Text("presets", name)) for name in names)
    return _read(empty.having("policies", Items("presets", entries)))


def _read(document: Table) -> Config:
    reader = Reader()
    entries = (entry for entry in document.entries if not entry.key.text.lower().startswith("x-"))
    document = Table(document.place, tuple(entries))
    if isinstance(policies := document.get("policies"), Items):
        expanded = Items(policies.place, _expand_presets(policies, reader))
        _check_names(expanded, reader)
        document = document.replacing(policies, expanded)
    config = reader.section(Config, document)
    if config is None or reader.faults:
        faults = sorted(dict.fromkeys(reader.faults), key=_line_number)
        if len(faults) > MAX_FAULTS:
            faults[MAX_FAULTS:] = [f"and {len(faults) - MAX_FAULTS} more"]
        raise ConfigError("\n".join(faults))
    return config


def _line_number(fault: str) -> int:
    line = fault.partition(": ")[0].rpartition(":")[2]
    return int(line) if line.isdecimal() else 0


def _expand_presets(policies: Items, reader: Reader) -> tuple[Node, ...]:
    expanded: list[Node] = []
    for entry in policies.items:
        try:
            if isinstance(entry, Table):
                entry = with_selectors_as_text(_with_one_name_for_objects(entry), reader)
            if isinstance(entry, Table) and entry.get("preset"):
                expanded += expand(entry)
            else:
                expanded.append(entry)
        except ConfigError as error:
            reader.faults.append(str(error))
    return tuple(expanded)


def _with_one_name_for_objects(policy: Table) -> Table:
    spellings = {folded(entry.key.text) for entry in policy.entries if not entry.inherited}
    if {"objects", "dependents"} <= spellings:
        raise ConfigError(f"{policy.place}: objects is another name for dependents; give one")
    return policy.renaming("objects", "dependents")


def _check_names(policies: Items, reader: Reader) -> None:
    first: dict[str, Node] = {}
    for policy in policies.items:
        if isinstance(policy, Table) and (name := policy.text("name")):
            if name in first:
                cause = f"duplicate policy name {name!r}, first on line {line_of(first[name])}"
                reader.fault(policy, f"{cause}; give one of them another name")
            first.setdefault(name, policy)


def _with_paths_under(config: Config, folder: Path) -> Config:
    def placed(**paths: str | None) -> dict[str, str]:
        return {key: str(folder / os.path.expanduser(p)) for key, p in paths.items() if p}

    journal = config.journal
    journal = journal.model_copy(update=placed(path=journal.path, key_file=journal.key_file))
    notify = [each.model_copy(update=placed(url_file=each.url_file)) for each in config.notify]
    policies = [
        each.model_copy(
            update={"volumes": own.model_copy(update=placed(token_file=own.token_file))}
        )
        if (own := each.volumes) and own.token_file
        else each
        for each in config.policies
    ]
    return config.model_copy(update={"journal": journal, "notify": notify, "policies": policies})
