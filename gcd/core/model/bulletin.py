"""The stored format of the bulletin: what a daemon publishes, as nobody else can know it.

It lies beside the state, in the same ConfigMap. Only commands read it, and no deletion rests on it.
"""

from typing import Any

import msgspec

from gcd.core.model.refs import Ref

BULLETIN_KEY = "status.json"
FORMAT = 1
MOST_BYTES = 256 * 1024
# A daemon with no Lease to show that it lives publishes this often.
HEARTBEAT = 20.0


class _Part(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    pass


class Problem(_Part, frozen=True):
    """What fails: a kind, the journal, the Lease, a cloud."""

    source: str
    message: str
    since: float = 0.0


class FailingKind(_Part, frozen=True):
    kind: str
    error: str
    forbidden: bool = False


class FailingWrite(_Part, frozen=True):
    subject: Ref
    uid: str
    policy: str
    operation: str
    error: str  # the server's own
    since: float
    retry_at: float


class Tally(_Part, frozen=True):
    """How many of a policy's objects have one outcome and reason."""

    outcome: str
    reason: str
    count: int


class Cascade(_Part, frozen=True):
    """One owner of a wave that waits for approval."""

    owner: str  # as commands take it
    count: int


class Figures(_Part, frozen=True):
    """What one policy covers."""

    policy: str
    matched: int = 0
    tallies: tuple[Tally, ...] = ()
    failing_writes: int = 0
    held_owners: int = 0
    largest_held: tuple[Cascade, ...] = ()


class CloudVerdict(_Part, frozen=True):
    """On a disk or a load balancer. A command may lack the credentials to judge one itself."""

    subject: Ref
    uid: str
    policy: str
    outcome: str
    reason: str
    message: str
    not_before: float | None = None
    blockers: tuple[Ref, ...] = ()
    approved: bool = False
    details: dict[str, Any] | None = None


class Bulletin(msgspec.Struct, frozen=True, rename="camel"):
    version: int = FORMAT
    at: float = 0.0
    release: str = ""
    identity: str = ""  # of the process, as on the Lease
    elects: bool = True  # it writes only while it holds the Lease
    leads: bool = True
    ready: bool = True
    once: bool = False
    stopped: bool = False
    config: str = ""  # JSON; empty if too large
    problems: tuple[Problem, ...] = ()
    failing_kinds: tuple[FailingKind, ...] = ()
    failing_writes: tuple[FailingWrite, ...] = ()  # the oldest; `figures` counts them all
    figures: tuple[Figures, ...] = ()
    # When the wait ends, by the digest of the owner, for cascades that have no note in the state.
    waits: dict[str, float] = {}
    cloud_verdicts: tuple[CloudVerdict, ...] = ()
    cloud_verdicts_left_out: int = 0

    @property
    def has_lease(self) -> bool:
        return self.elects and self.leads


class _Version(msgspec.Struct):
    version: int


def encode_bulletin(bulletin: Bulletin) -> str:
    return msgspec.json.encode(bulletin, order="deterministic").decode()


def decode_bulletin(text: str) -> Bulletin:
    """Raises ValueError with the cause."""
    try:
        if msgspec.json.decode(text, type=_Version).version != FORMAT:
            raise ValueError("a later release of gcd wrote it")
        return msgspec.json.decode(text, type=Bulletin)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None
