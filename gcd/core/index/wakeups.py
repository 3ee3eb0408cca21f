"""Which cascades must be decided again, and what each is waiting for."""

from collections.abc import Iterable

from gcd.core.model.refs import Linked, Owner, Topic
from gcd.core.references.needs import Key

# An object or an owner that changes, a target that loses a user, or any other topic.
Change = Linked | Key | Topic


class Wakeups:
    def __init__(self) -> None:
        self.waiting: dict[Change, dict[Owner, None]] = {}
        self._topics: dict[Owner, list[Change]] = {}
        # True where the change may have made new orphans, which a breaker has yet to count.
        self.due: dict[Owner, bool] = {}
        self.revision = 0  # of the watch events that made all of `due`, if they did
        self.undisturbed: set[Owner] = set()  # being decided in slices, and not woken since

    def wake(self, cascade: Owner, *, grew: bool = False) -> None:
        self.due[cascade] = grew or self.due.get(cascade, False)
        self.revision = 0
        if self.undisturbed:
            self.undisturbed.discard(cascade)

    def announce(self, topic: Change) -> None:
        for cascade in self.waiting.get(topic, ()):
            self.wake(cascade)

    def subscribe(self, cascade: Owner, topics: Iterable[Change]) -> None:
        """Replace all that a cascade waits for."""
        for topic in self._topics.pop(cascade, ()):
            waiters = self.waiting[topic]
            del waiters[cascade]
            if not waiters:
                del self.waiting[topic]
        self.subscribe_also(cascade, topics)

    def subscribe_also(self, cascade: Owner, topics: Iterable[Change]) -> None:
        for topic in topics:
            waiters = self.waiting.setdefault(topic, {})
            if cascade not in waiters:
                waiters[cascade] = None
                self._topics.setdefault(cascade, []).append(topic)

    def take(self) -> dict[Owner, bool]:
        due, self.due = self.due, {}
        return due
