"""What the reader asked to see."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from gcd.core.model.refs import Owner
from gcd.core.model.text import printable

LONGEST_SEARCH = 500
MOST_WORDS = 16


class BadQueryError(Exception):
    pass


@dataclass(frozen=True)
class Filter:
    words: tuple[str, ...] = ()
    policy: str = ""
    owner: str = ""

    @classmethod
    def parse(cls, query: Mapping[str, str]) -> Self:
        text = query.get("q", "")
        words = tuple(dict.fromkeys(text.lower().split()))
        if len(text) > LONGEST_SEARCH or len(words) > MOST_WORDS:
            raise BadQueryError(
                f"a search takes at most {MOST_WORDS} words and {LONGEST_SEARCH} characters"
            )
        return cls(words, query.get("policy", ""), query.get("owner", ""))

    def covers(self, policy: str, owner: Owner | None) -> bool:
        return self.policy in ("", policy) and (not self.owner or self.owner == label(owner))

    def finds(self, *fields: object) -> bool:
        """Whether each word is in some field."""
        text = "\n".join([str(field) for field in fields if field]).lower()
        return all(word in text for word in self.words)


def label(ref: Owner | None) -> str:
    return printable(str(ref)) if ref else ""


def parse_offset(query: Mapping[str, str]) -> int:
    text = query.get("offset", "0")
    if not (text.isascii() and text.isdigit() and len(text) <= 9):
        raise BadQueryError("offset must be a whole number of at most 9 digits")
    return int(text)


def paging(total: int, offset: int, size: int) -> dict[str, int]:
    """An offset past the end gives the last page: lists shrink while they are read."""
    last = max(0, total - 1) // size * size
    return {"total": total, "offset": offset if offset < total else last, "size": size}
