"""The clouds that the contract suite runs against. A new provider adds one line to STAND_INS.

Each is a context manager that takes pytest's `request`, and gives an empty cloud with:

    settings                 a `volumes` section that reaches it, and names its disks' cluster
    reuses_names             whether a new disk can have an old one's id
    disk(gib, volume)        make a disk as the driver would for that PersistentVolume and the claim
                             shop/data, with the tag team=data; return gcd's id for it
    source(disk)             the part of a PersistentVolume's spec that names it
    disks()                  the set of ids that exist
    made_from(disk)          the id of the snapshot that it was made from
    attach(disk)
    keep(disk)               set gcd/keep, as a person would spell it there
    replace(disk)            put a new disk in its place; only with `reuses_names`
    page_by(size)            give lists in pages of that size
    slow_snapshots()         new snapshots stay pending, until
    end_snapshot(id, well=)  completes or fails one
    refuse(cause)            from now on every call is denied, throttled or unanswered
"""

from importlib import import_module

import pytest

STAND_INS = {
    "ebs": "tests.support.ebs.stand_in",
    "gce": "tests.support.gce.stand_in",
    "azure": "tests.support.azure.stand_in",
}


@pytest.fixture(params=STAND_INS)
def stand_in(request):
    module, _, name = STAND_INS[request.param].rpartition(".")
    with getattr(import_module(module), name)(request) as running:
        yield running


async def pages(fetch, *args):
    """All that an adapter's paged list holds."""
    found, token = await fetch(*args, "")
    while token:
        more, token = await fetch(*args, token)
        found += more
    return found
