"""How gcd's tags are spelled on Azure, whose keys ignore case and can't hold a slash.

This is a stored format. In v1 each slash of a key is a hyphen, and values are unchanged.
"""

import re
from collections.abc import Mapping

from gcd.core.disks.tags import KEPT_BY, LONGEST_VALUE, PREFIX, RECORD
from gcd.core.model import keys
from gcd.ports.cloud import CloudError

FORMAT_KEY = "gcd-format"
FORMAT = "v1"


def _letters(key: str) -> str:
    return re.sub("[^a-z0-9]", "", key.lower())


# People type these, so any separator will do: gcd-keep, gcd_keep, helm.sh_resource-policy.
_KEEPERS = {_letters(key): key for key in (*keys.OPT_OUT_KEYS, keys.KEEP_UNTIL)}


def to_azure(tags: Mapping[str, str]) -> dict[str, str]:
    for key, value in tags.items():
        if len(value) > LONGEST_VALUE:
            message = f"the tag {key} is longer than Azure's {LONGEST_VALUE} characters"
            raise CloudError(message, "rejected")
    return {key.replace("/", "-"): value for key, value in tags.items()} | {FORMAT_KEY: FORMAT}


def from_azure(tags: Mapping[str, str | None]) -> dict[str, str]:
    found: dict[str, str] = {}
    for key, text in tags.items():
        value, lower = text or "", key.lower()
        if keeper := _KEEPERS.get(_letters(key)):
            values = (value, found.get(keeper, value))
            found[keeper] = max(values, key=lambda each: _strength(keeper, each))
        elif not lower.startswith("gcd-"):
            found[key] = value
        elif value and lower != FORMAT_KEY:
            start = RECORD if lower.startswith("gcd-cluster-") else PREFIX
            found[start + lower[len(start) :]] = value
    return found


def is_readable(tags: Mapping[str, str | None]) -> bool:
    """Whether gcd's tags, if there are any, are spelled as this release spells them."""
    return all(value == FORMAT for key, value in tags.items() if key.lower() == FORMAT_KEY)


def _strength(key: str, value: str) -> tuple[float, bool]:
    """Of two spellings of one opt-out the stronger counts, and a person's before gcd's copy."""
    if key == keys.KEEP_UNTIL:
        return keys.kept_until({key: value}), True
    return bool(keys.opt_out({key: value}, {})), not value.startswith(KEPT_BY)
