"""Drawing a config that has one policy, for the seeds about load balancers and `csi`."""

from tests.simulator.objects import STATE
from tests.simulator.oracle.windows import every

MANNERLY = 0.35  # the share of the seeds whose policy may warn, and have windows


class OnePolicy:
    """`policy` draws the rest of that policy. `kinds` are those that may fail, or be large."""

    restores = False

    def __init__(self, random, policy, kinds):
        self._random, self._policy, self.kinds = random, policy, kinds
        self.large = (random.choice(kinds),) if random.random() < 0.05 else ()
        self._is_mannerly = random.random() < MANNERLY
        self._breaker = random.random() < 0.25 and {
            "maxDeletes": random.randint(1, 2),
            "window": random.choice(("120s", "600s")),
        }

    def config(self):
        pick, policy = self._random.choice, self._policy(self._random)
        if self._is_mannerly:
            policy["warn"] = pick(("0s", "5s", "20s", "70s"))
            policy["windows"] = pick(([], [every(1, 25)], [every(2, 50)]))
        return {
            "mode": "enforce" if self._random.random() < 0.93 else "report",
            "instance": {"namespace": STATE.namespace},
            "limits": {"workers": pick((1, 4, 32))},
            "breaker": self._breaker,
            "policies": [policy],
        }
