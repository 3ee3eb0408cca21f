"""What the engine tells logs, traces, metrics and notifications."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

from gcd.core.model.refs import Owner
from gcd.core.model.verdict import Verdict
from gcd.ports.writes import Write

Attributes = Mapping[str, str | int | float | bool]

_NOTHING: AbstractContextManager[None] = nullcontext()


class Observer:
    """Every method does nothing until overridden. None may block or raise."""

    def cascade(self, owner: Owner) -> AbstractContextManager[None]:
        """Around each pass over a missing owner's dependents. One cascade may take many."""
        return _NOTHING

    def cascade_ended(self, owner: Owner) -> None:
        """The owner is back, or has no dependents left that gcd would collect."""

    def step(self, name: str, attributes: Attributes) -> AbstractContextManager[None]:
        """Around one step of a pass: confirm, stage, journal, or a cloud call."""
        return _NOTHING

    def writing(self, write: Write) -> AbstractContextManager[None]:
        """Around one write that is sent. Its result is set before the exit."""
        return _NOTHING

    def retrying(self, call: str, attempt: int, error: str) -> None:
        """One call failed, and will be made again."""

    def trace_id(self) -> str:
        """Of the cascade that the running task is in."""
        return ""

    def judged(self, verdicts: Sequence[Verdict]) -> None:
        """Verdicts of one owner's dependents whose outcome or reason is new."""

    def breaker_tripped(self, policy: str, why: str) -> None: ...

    def problem(self, source: str, message: str | None) -> None:
        """A kind, the journal or a cloud began to fail; or, with None, recovered."""


class Observers(Observer):
    """Tells several observers, in order."""

    def __init__(self, *observers: Observer) -> None:
        self._observers = observers

    def cascade(self, owner: Owner) -> AbstractContextManager[None]:
        return _nested([observer.cascade(owner) for observer in self._observers])

    def cascade_ended(self, owner: Owner) -> None:
        for observer in self._observers:
            observer.cascade_ended(owner)

    def step(self, name: str, attributes: Attributes) -> AbstractContextManager[None]:
        return _nested([observer.step(name, attributes) for observer in self._observers])

    def writing(self, write: Write) -> AbstractContextManager[None]:
        return _nested([observer.writing(write) for observer in self._observers])

    def retrying(self, call: str, attempt: int, error: str) -> None:
        for observer in self._observers:
            observer.retrying(call, attempt, error)

    def trace_id(self) -> str:
        return next(filter(None, (observer.trace_id() for observer in self._observers)), "")

    def judged(self, verdicts: Sequence[Verdict]) -> None:
        for observer in self._observers:
            observer.judged(verdicts)

    def breaker_tripped(self, policy: str, why: str) -> None:
        for observer in self._observers:
            observer.breaker_tripped(policy, why)

    def problem(self, source: str, message: str | None) -> None:
        for observer in self._observers:
            observer.problem(source, message)


def _nested(contexts: list[AbstractContextManager[None]]) -> AbstractContextManager[None]:
    real = [context for context in contexts if context is not _NOTHING]
    if len(real) > 1:
        return _enter_all(real)
    return real[0] if real else _NOTHING


@contextmanager
def _enter_all(contexts: list[AbstractContextManager[None]]) -> Iterator[None]:
    with ExitStack() as stack:
        for context in contexts:
            stack.enter_context(context)
        yield
