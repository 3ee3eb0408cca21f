"""What binds every write of a config with one policy: the pause, its windows and its breaker."""

from types import SimpleNamespace

from tests.simulator.objects import STATE
from tests.simulator.oracle.windows import outside_windows
from tests.simulator.oracle.witness import is_paused
from tests.simulator.oracle.writes import Oracle, ViolationError, check_permission


def paused(sent, store):
    since = sent.witness.paused_at
    if since and since < sent.race_began:
        if all(is_paused(state.get(STATE)) for state in store.states_since(since)):
            yield "pause", f"gcd has known of the pause since {since:.3f}s"


class GatedOracle(Oracle):
    check_permission = staticmethod(check_permission)

    def judge(self, sent, operation, subject, objections):
        self.tally[operation] += 1
        for own in (paused(sent, self._store), objections):
            for promise, why in own:
                when = f"at {self._store.now():.3f}s"
                raise ViolationError(promise, f"{operation} of {subject} {when}, but {why}")

    def outside_windows(self, sent):
        return outside_windows(sent.config, sent.config["policies"][0], sent.time)

    def over_the_limit(self, sent):
        write = SimpleNamespace(sent=sent, operation="delete")
        return self._over_the_limit(write, sent.config["policies"][0]["name"])
