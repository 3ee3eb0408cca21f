"""The tags in which gcd keeps a load balancer's wait, and the parts that are to follow it."""

import math
import re
from collections.abc import Mapping

from gcd.core.balancers.model import Part, Tagged
from gcd.core.disks.tags import RESTORED_FROM
from gcd.core.model import keys
from gcd.core.model.marks import digest
from gcd.core.model.objects import format_time, parse_time

FORMAT = "v1"
# On a part: the load balancer that gcd set out to delete, so that a restart finds what is left.
FOLLOWS = "gcd/follows"
RESTORING = "gcd/restoring"  # until a restore has given it all that it had
NO_WAIT = {keys.ORPHANED_SINCE: "", keys.ORPHANED_PROOF: ""}


def wait_tags(resource: Tagged, cluster: str, since: float) -> dict[str, str]:
    time = format_time(math.ceil(since))
    proof = f"{FORMAT} cluster={cluster} of={digest([resource.uid, time])}"
    return {keys.ORPHANED_SINCE: time, keys.ORPHANED_PROOF: proof}


def waiting_since(resource: Tagged, cluster: str) -> float | None:
    """None for a copy, for another cluster's, and for a time that somebody has changed."""
    since = parse_time(resource.tags.get(keys.ORPHANED_SINCE))
    if since is None or not wait_tags(resource, cluster, since).items() <= resource.tags.items():
        return None
    return since


def is_foreign(tags: Mapping[str, str], cluster: str) -> bool:
    """Whether gcd in another cluster, or a later release, has a wait on it."""
    proof = tags.get(keys.ORPHANED_PROOF, "")
    return bool(proof) and not proof.startswith(f"{FORMAT} cluster={cluster} ")


def follows_tag(part: Part, cluster: str, balancer: str) -> dict[str, str]:
    return {FOLLOWS: f"{FORMAT} cluster={cluster} balancer={balancer} of={digest([part.uid])}"}


def followed(part: Part, cluster: str) -> str:
    """The name of the load balancer that this cluster's gcd noted on a part, or nothing."""
    found = re.search(r" balancer=(\S+) ", part.tags.get(FOLLOWS, ""))
    name = found[1] if found else ""
    return name if follows_tag(part, cluster, name).items() <= part.tags.items() else ""


def of_restored(old: Tagged) -> dict[str, str]:
    """Its owner is still gone, so only the opt-out keeps it from going again."""
    kept = {key: value for key, value in old.tags.items() if not key.startswith("gcd/")}
    return kept | {keys.KEEP: "true", RESTORED_FROM: digest([old.uid]), RESTORING: "true"}


def is_restored_from(resource: Tagged, old: Tagged) -> bool:
    return resource.tags.get(RESTORED_FROM) == digest([old.uid])
