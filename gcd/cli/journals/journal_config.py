"""Reading a config for the sake of its journal."""

import os
from contextlib import suppress
from pathlib import Path

from gcd.cli.render.output import warn
from gcd.policy import schema
from gcd.policy.errors import ConfigError
from gcd.policy.loader import load_config


def read_config(path: Path | None) -> schema.Config:
    if path is None:
        return schema.Config()
    try:
        return load_config(path)
    except ConfigError:
        # A running gcd outlives a bad edit of its config, and so must the way to its journal.
        with suppress(ConfigError, OSError):
            if journal := _journal_section(path):
                warn(f"{path} has faults, so only its journal section is used")
                return schema.Config(journal=journal)
        raise


def _journal_section(path: Path) -> schema.Journal | None:
    from gcd.policy.document import MAX_BYTES, Table, parse_document
    from gcd.policy.reader import Reader

    with path.open("rb") as file:
        document = parse_document(file.read(MAX_BYTES + 1), str(path))
    section = document.get("journal") if isinstance(document, Table) else None
    journal = Reader().section(schema.Journal, section) if isinstance(section, Table) else None
    if journal is None:
        return None
    paths = {"path": journal.path, "key_file": journal.key_file}
    placed = {key: str(path.parent / os.path.expanduser(p)) for key, p in paths.items() if p}
    return journal.model_copy(update=placed)
