"""Where a manifest was read, and the error for one that can't be used."""

from dataclasses import dataclass

from gcd.policy.errors import ConfigError


@dataclass(frozen=True)
class Place:
    file: str
    document: int  # from 1; empty documents don't count
    line: int
    item: int = 0  # in a list, from 1

    def __str__(self) -> str:
        item = f", item {self.item}" if self.item else ""
        return f"{self.file}:{self.line}: document {self.document}{item}"


class ManifestError(ConfigError):
    """Its text never holds a value from an object's body, which may be a Secret's."""

    def __init__(self, place: Place | str, cause: str) -> None:
        super().__init__(f"{place}: {cause}")
