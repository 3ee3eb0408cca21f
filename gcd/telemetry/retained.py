"""The volumes that a `csi` policy covers. Most sleep with no verdict, so the index is read."""

import re
from collections import defaultdict
from contextlib import suppress

from gcd.core.facts import World
from gcd.core.model import kinds

_QUANTITY = re.compile(r"(.+?)(?:([KMGTPE]i)|([mkMGTPE]))?")


def gibibytes(quantity: str) -> float | None:
    """A Kubernetes quantity of bytes, to three places."""
    if match := _QUANTITY.fullmatch(quantity):
        number, binary, decimal = match.groups()
        scale = 1024.0 ** ("KMGTPE".index(binary[0]) + 1) if binary else 1.0
        scale *= 1000.0 ** ("m kMGTPE".index(decimal) - 1) if decimal else 1.0
        with suppress(ValueError):
            if 0 <= (gib := round(float(number) * scale / 2**30, 3)) < 2**64:
                return int(gib) if gib.is_integer() else gib
    return None


def retained_sizes(world: World) -> dict[str, list[float]]:
    """For each csi policy, the GiB of each of its Released volumes."""
    sizes: dict[str, list[float]] = defaultdict(list)
    volumes = world.index.objects.get(kinds.VOLUME, {}) if world.rules.hands_back_volumes else {}
    for entry in volumes.values():
        for term in entry.terms:
            if term.policy.hands_back_volumes and (binding := entry.traits.binding):
                sizes[term.policy.name].append(gibibytes(binding.capacity) or 0)
    return sizes
