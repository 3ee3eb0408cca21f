"""Tags as AWS's calls carry them: a list of keys and values."""

from collections.abc import Mapping
from typing import Any


def tags_in(item: Mapping[str, Any]) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value") or "" for tag in item.get("Tags", ())}


def pairs(tags: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]
