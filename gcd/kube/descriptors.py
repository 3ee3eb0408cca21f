"""Sharing the process's file descriptors between watches, calls and everything else."""

import resource
from contextlib import suppress
from typing import NamedTuple

WANTED = 10240  # the most that macOS gives
FOR_FILES = 64  # the journal, the listeners, the cloud and telemetry


class Budget(NamedTuple):
    limit: int
    pool: int  # connections for reads, and as many again for writes
    watches: int

    @property
    def shortage(self) -> str:
        return (
            f"gcd may open only {self.limit} files, which is room for {self.watches} watches, and"
            " can't raise that limit; raise the hard limit (ulimit -Hn, or systemd's LimitNOFILE)"
        )


def claim_descriptors(largest_pool: int) -> Budget:
    """Raise the soft limit, which is often 256 or 1,024, since each watch holds a connection."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = WANTED if hard == resource.RLIM_INFINITY else min(WANTED, hard)
    if soft == resource.RLIM_INFINITY:
        soft = wanted
    elif soft < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
    pool = min(largest_pool, soft // 8)
    return Budget(soft, pool, max(soft - 2 * pool - FOR_FILES, soft // 4))
