"""What every policy's view of a cloud has, whether it is of disks or of load balancers."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, ClassVar

from gcd.core.index.owners import Index
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Alone, Ref
from gcd.core.model.verdict import Attempt, Operation, Verdict

API_VERSION = "gcd/v1"
# How long a cloud's reads may lag, and a controller may take over an ordinary deletion.
SETTLING = 300.0


class PolledEntry(Entry, gc=False, eq=False, kw_only=True):
    """Something in a cloud. It is made anew for each decision, from its inventory."""

    inventory: "Polled"

    @property
    def policy(self) -> str:
        return self.inventory.policy

    @property
    def enforcers(self) -> list[str]:
        return [self.policy] * self.enforced

    @property
    def enforced(self) -> bool:
        return self.inventory.enforced

    @property
    def appeared_at(self) -> float:
        return 0.0  # its wait's `alive_at` has this


class Polled(ABC):
    """Each name is a cascade of its own: a disk with its snapshots, a balancer with its parts."""

    kind: ClassVar[str]
    when_unknown: ClassVar[Reason]
    needed_kinds: ClassVar[tuple[str, ...]]  # what in the cluster can point at its things

    def __init__(self, policy: str, index: Index) -> None:
        self.policy = policy
        self.enforced = False
        self.memories: dict[str, Any] = {}  # what this process has concluded, by name
        self.denied: dict[Operation, Attempt] = {}  # for all names at once
        self.unread: set[str] = set()  # these must be read again
        self.outdated = True  # every name must be judged again
        self.error = ""
        self.swept_at = 0.0
        self._index = index
        self._read_at: dict[str, float] = {}

    @property
    def unwatched(self) -> str:
        """Why the cluster's side is not known, or nothing."""
        for kind in self.needed_kinds:
            state = self._index.kinds.get(kind)
            if state is not None and state.status == "failing":
                return f"{kind} can't be watched: {state.error}"
            if state is None or state.status != "ready":
                return f"{kind} is still being listed"
        return ""

    @property
    def unknown(self) -> str:
        """Why nothing can be judged now, or nothing."""
        return self.unwatched or self.error or ("" if self.swept_at else "it is not listed yet")

    def key(self, name: str) -> Alone:
        return Alone(Ref(self.kind, "", name), self.policy)

    def read_at(self, name: str) -> float:
        return self._read_at.get(name, self.swept_at)

    @abstractmethod
    def ids(self) -> set[str]: ...

    @abstractmethod
    def members(self, subject: Ref, shown: Verdict | None) -> list[Entry]:
        """`shown` is the subject's verdict so far."""

    @abstractmethod
    def forget_all_but(self, names: Collection[str], now: float) -> None: ...
