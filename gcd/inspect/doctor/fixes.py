"""A finding's command, with what running it does."""

import os
from dataclasses import dataclass, replace
from typing import Literal

from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Meta
from gcd.core.model.refs import Ref
from gcd.inspect.shell import Shell

# `change` and `delete` end the cause. `edit` opens an editor, and `look` only reads.
Effect = Literal["change", "delete", "edit", "look"]


@dataclass(frozen=True, slots=True)
class Fix:
    command: str
    effect: Effect
    deletes: tuple[str, ...] = ()


def change(command: str) -> Fix:
    return Fix(command, "change")


def look(command: str) -> Fix:
    return Fix(command, "look")


def describe(shell: Shell, kind: Kind, meta: Meta) -> Fix:
    return look(shell.on("describe", kind, meta))


def edit(shell: Shell, kind: Kind, meta: Meta) -> Fix:
    return Fix(shell.on("edit", kind, meta), "edit")


def delete(shell: Shell, kind: Kind, meta: Meta) -> Fix:
    return Fix(shell.delete(kind, meta), "delete", (named(kind, meta),))


def plan_of_presets(shell: Shell) -> Fix:
    """`plan` uses the presets only where it is given no config."""
    command = replace(shell, config=None, installed=False).gcd("plan")
    return look(f"GCD_CONFIG= {command}" if os.environ.get("GCD_CONFIG") else command)


def in_turn(fixes: list[Fix]) -> Fix:
    """Several fixes that write, as one. It stops at the first that fails."""
    fixes = list(dict.fromkeys(fixes))
    deletes = tuple(dict.fromkeys(name for fix in fixes for name in fix.deletes))
    return Fix(
        " && ".join(fix.command for fix in fixes), "delete" if deletes else "change", deletes
    )


def named(kind: Kind, meta: Meta) -> str:
    return str(Ref(kind.id, meta.namespace, meta.name))
