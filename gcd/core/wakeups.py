"""Which cascades must be decided again, and what each is waiting for."""

from collections.abc import Iterable

from gcd.core.objects import Ref
from gcd.core.references.needs import Key

Topic = Ref | Key

CATALOG = Ref("", "", "", "#catalog")
CONTROLS = Ref("", "", "", "#controls")


def kind_topic(kind: str) -> Ref:
    """A kind's stream has synced, failed or stopped."""
    return Ref(kind, "", "", "#kind")


def verdict_topic(ref: Ref) -> Ref:
    return Ref(ref.kind, ref.namespace, ref.name, "#verdict")


class Wakeups:
    """A topic is an object or owner that changes, a key that loses a user, or one of the above."""

    def __init__(self) -> None:
        self.waiting: dict[Topic, dict[Ref, None]] = {}
        self._topics: dict[Ref, tuple[Topic, ...]] = {}
        # True where the change may have made new orphans, which a breaker has yet to count.
        self.due: dict[Ref, bool] = {}

    def wake(self, cascade: Ref, *, grew: bool = False) -> None:
        self.due[cascade] = grew or self.due.get(cascade, False)

    def announce(self, topic: Topic) -> None:
        for cascade in self.waiting.get(topic, ()):
            self.wake(cascade)

    def subscribe(self, cascade: Ref, topics: Iterable[Topic]) -> None:
        """Replace all that a cascade waits for."""
        for topic in self._topics.pop(cascade, ()):
            waiters = self.waiting[topic]
            del waiters[cascade]
            if not waiters:
                del self.waiting[topic]
        if wanted := tuple(dict.fromkeys(topics)):
            self._topics[cascade] = wanted
            for topic in wanted:
                self.waiting.setdefault(topic, {})[cascade] = None

    def take(self) -> dict[Ref, bool]:
        due, self.due = self.due, {}
        return due
