"""The order in which deleted objects come back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from gcd.core.model import kinds
from gcd.core.model.objects import Body, dig
from gcd.core.model.refs import Ref
from gcd.repair.restore.names import controller_of, kind_of, named_by, ref_of

Need = tuple[str, object]

_HOLDS_DATA = (kinds.SECRET, kinds.CONFIG_MAP)
# The API server refuses these while what they name is missing.
_CHECKED_AT_ADMISSION = (kinds.POD, kinds.ROLE_BINDING, kinds.CLUSTER_ROLE_BINDING)


@dataclass(frozen=True)
class Deleted:
    body: Body
    stage: int
    time: float
    second_hand: bool = False

    @property
    def precedes(self) -> Body | None:
        """The ownerReference of a controller that would make it anew, empty, if it came first."""
        if kind_of(self.body) == kinds.CLAIM:  # a StatefulSet may own one, and not as controller
            owners = dig(self.body, "metadata", "ownerReferences") or ()
            return controller_of(self.body) or next(iter(owners), None)
        holds_data = self.second_hand and kind_of(self.body) in _HOLDS_DATA
        return controller_of(self.body) if holds_data else None


def restore_order(objects: Sequence[Deleted]) -> list[int]:
    """Positions, in the reverse of the order of deletion, but with what is needed or used first."""
    providers: dict[Need, list[int]] = defaultdict(list)
    for position, each in enumerate(objects):
        for need in _provides(each):
            providers[need].append(position)

    def positions(needs: Iterable[Need]) -> list[int]:
        return [n for need in needs for n in providers.get(need, ())]

    needed = [positions(_needs(each)) for each in objects]
    used = [positions(("object", ref) for ref in named_by(each.body)) for each in objects]
    # An owner may use its own dependent, which must still come after it.
    behind = {n: set(_prerequisites_first([n], needed)) for n in set().union(*used)}
    before = [
        [n for n in used[user] if user not in behind[n]] + needed[user] for user in range(len(used))
    ]
    ranked = sorted(range(len(objects)), key=lambda n: _rank(objects[n]))
    # Where uses make a longer cycle, the second pass puts what is needed first again.
    return _prerequisites_first(_prerequisites_first(ranked, before), needed)


def _prerequisites_first(start: list[int], before: list[list[int]]) -> list[int]:
    """Keep this order, except that each position follows those in `before`. Cycles are cut."""
    order: dict[int, None] = {}
    entered: set[int] = set()
    stack = start[::-1]
    while stack:
        if stack[-1] in entered:
            order.setdefault(stack.pop())
        else:
            entered.add(stack[-1])
            stack += [n for n in before[stack[-1]] if n not in entered]
    return list(order)


def defined_kind(body: Body) -> str:
    """The kind that a CRD defines, or nothing for any other object."""
    if kind_of(body) != kinds.CRD:
        return ""
    return f"{dig(body, 'spec', 'names', 'kind')}.{dig(body, 'spec', 'group')}"


def _rank(each: Deleted) -> tuple[bool, bool, int, float]:
    # A new quota refuses all that it covers until its controller has counted.
    # Claims come first, as a workload or an operator would make a missing one anew, empty.
    kind = kind_of(each.body)
    return kind == "ResourceQuota", kind != kinds.CLAIM, -each.stage, -each.time


def _provides(each: Deleted) -> Iterator[Need]:
    yield "object", ref_of(each.body)
    if uid := dig(each.body, "metadata", "uid"):
        yield "uid", uid
    if kind := defined_kind(each.body):
        yield "kind", kind
    if controller := each.precedes:
        yield "data", controller.get("uid")


def _needs(each: Deleted) -> Iterator[Need]:
    body, own = each.body, ref_of(each.body)
    for reference in dig(body, "metadata", "ownerReferences") or ():
        if reference != each.precedes:
            yield "uid", reference.get("uid")
    yield "data", dig(body, "metadata", "uid")
    yield "kind", own.kind
    yield "object", Ref(kinds.NAMESPACE, "", own.namespace)
    if own.kind in _CHECKED_AT_ADMISSION:
        yield from (("object", ref) for ref in named_by(body))
    if own.kind == kinds.CLAIM:
        yield "object", Ref(kinds.VOLUME, "", dig(body, "spec", "volumeName") or "")
    # Kubernetes deletes a token Secret whose ServiceAccount is missing.
    if account := dig(body, "metadata", "annotations", "kubernetes.io/service-account.name"):
        yield "object", Ref(kinds.SERVICE_ACCOUNT, own.namespace, account)
