"""One write on its way through the executor."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from gcd.core.model.objects import Body
from gcd.core.model.verdict import Action, Verdict
from gcd.ports.cloud import Cause

Result = Literal[
    "pending",
    "done",
    "gone",  # the object was gone already
    "conflict",  # it changed since it was judged
    "refused",  # a gate stopped it, or its confirmation ran out: nothing was sent
    "failed",  # the server said no
    "unknown",  # no clear answer came, so it may have taken effect
]


class Refusal(StrEnum):
    """The refusals that the engine treats in a way of their own."""

    OUTDATED = "the decision no longer stands"
    STILL_COUNTING = "the breaker is still counting this wave"
    NOT_NOW = "this process may not write now"


@dataclass(slots=True, eq=False)
class Write:
    verdict: Verdict
    action: Action
    resource_version: str = ""
    body: Body | None = None  # the whole object as judged, for every destructive write
    call: Callable[[], Awaitable[object]] | None = None  # a cloud write brings its own call
    trace_id: str = ""
    result: Result = "pending"
    detail: str = ""  # why it was refused, or failed
    cause: Cause | None = None  # of a cloud's error
    denied: bool = False  # it failed as RBAC, admission or a cloud's access rules said no
    removed: bool = False  # the server said that the object is gone, not just Terminating

    def refuse(self, why: str) -> None:
        self.result, self.detail = "refused", why
