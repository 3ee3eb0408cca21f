"""What the read just before a write rules out. The disk may have changed since it was judged."""

import time
from collections.abc import Mapping

from gcd.core.disks.model import Disk
from gcd.core.disks.tags import KEPT_BY, opt_out
from gcd.core.model import keys
from gcd.ports.cloud import CloudError


def require_unwanted(disk: Disk) -> None:
    if disk.state != "available":
        raise CloudError(f"{disk.id} is {disk.state} now, so gcd leaves it", "rejected")
    kept_for_now = time.time() < keys.kept_until(disk.tags)
    if tag := opt_out(disk.tags) or keys.KEEP_UNTIL * kept_for_now:
        raise CloudError(f"{disk.id} has just been given the tag {tag}", "rejected")
    if disk.manager:
        raise CloudError(f"{disk.id} now belongs to {disk.manager}", "rejected")


def sparing_opt_outs(tags: Mapping[str, str], disk: Disk) -> dict[str, str]:
    """These tags, less any that would weaken what a person has just set."""
    spared, keep = dict(tags), disk.tags.get(keys.KEEP, "false")
    if opt_out({keys.KEEP: keep}) and not keep.startswith(KEPT_BY):
        spared.pop(keys.KEEP, None)
    if keys.kept_until(disk.tags) > keys.kept_until(tags):
        spared.pop(keys.KEEP_UNTIL, None)
    return spared
