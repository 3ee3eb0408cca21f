"""When each owner of a load balancer was last there. It may come and go between two decisions."""

from gcd.core.model import kinds
from gcd.core.model.refs import Linked, Ref
from gcd.core.references.needs import Key, Target

INGRESS_GROUP = "IngressGroup"
MOST_REMEMBERED = 10_000

_OWNERS = (kinds.SERVICE, kinds.INGRESS, kinds.GATEWAY)


class Departures:
    def __init__(self) -> None:
        self._times: dict[Linked | Key, float] = {}  # the latest last

    def note(self, owner: Linked | Key, now: float) -> None:
        """An object was there until now, or a key had a user. Only possible owners are kept."""
        is_object = isinstance(owner, Ref) and owner.kind in _OWNERS
        if is_object or (isinstance(owner, Target) and owner.kind == INGRESS_GROUP):
            self._times.pop(owner, None)
            self._times[owner] = now
            if len(self._times) > MOST_REMEMBERED:
                del self._times[next(iter(self._times))]

    def of(self, owner: Ref | Target) -> float:
        return self._times.get(owner, 0.0)
