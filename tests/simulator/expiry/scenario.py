"""Drawing a config in which policies with different causes cover the same objects."""

from tests.simulator.expiry.bodies import CLAIM, EXPIRES, TIDY, TTL
from tests.simulator.objects import STATE
from tests.simulator.oracle.windows import every

WINDOWS = ([every(1, 25)], [every(2, 50)], [every(2, 10), every(3, 70)])
_KINDS = {
    "ttl": ("ConfigMap", CLAIM, "Namespace", "Job"),
    "old": ("ConfigMap", CLAIM),
    "jobs": ("Job",),
    "unused": ("ConfigMap", CLAIM, "Secret", "ServiceAccount", "RoleBinding"),
    "idle": ("ConfigMap", CLAIM),
    "tenants": ("ConfigMap", CLAIM, "Namespace"),
}
_CASTS = (
    *(["ttl"], ["unused"], ["jobs"], ["ttl", "jobs"], ["ttl", "unused"], ["ttl", "old"]),
    *(["ttl", "tenants"], ["unused", "tenants"], ["tenants"], ["unused", "idle"], list(_KINDS)),
)


class Scenario:
    restores = False

    def __init__(self, random):
        self.random = random
        self.policies = random.choice(_CASTS)
        self.kinds = list(dict.fromkeys(kind for name in self.policies for kind in _KINDS[name]))
        self._journal = {"keyFile": "key"} if self.chance(0.7) else {}  # no reload changes it
        self.large = ["Pod"] * self.chance(0.05)
        self.breaker = self.chance(0.2) and {
            "maxDeletes": random.randint(1, 4),
            "window": random.choice(("120s", "600s")),
        }

    def chance(self, probability):
        return self.random.random() < probability

    def config(self):
        """Each call draws new settings, as for a reload."""
        pick = self.random.choice
        names = [name for name in self.policies if self.chance(0.88)] or self.policies
        return {
            "mode": "enforce" if self.chance(0.95) else "report",
            "instance": {"namespace": STATE.namespace},
            "limits": {"requestsPerSecond": pick((200, 2000, 10)), "workers": pick((1, 4, 32))},
            "breaker": self.breaker,
            "journal": self._journal,
            "windows": pick(WINDOWS) if self.chance(0.15) else [],
            "policies": [self.policy(name) for name in self.random.sample(names, len(names))],
        }

    def policy(self, name):
        pick = self.random.choice
        scope = {"selector": TIDY} if name in ("old", "unused", "idle") else {}
        policy = {
            "name": name,
            "objects": [
                {"kind": kind} | scope | ({"contents": "delete"} if kind == "Namespace" else {})
                for kind in _KINDS[name]
            ],
            "grace": pick(("0s", "0s", "2s", "10s", "30s", "70s")),
            "warn": pick(("0s", "0s", "5s", "20s", "70s")),
            "keepData": pick(("0s", "20s", "20s", "120s")),
        } | self._cause(name)
        if name != "tenants" and self.chance(0.3):
            policy["despite"] = self.random.sample(("owner", "controller", "gitops"), pick((1, 2)))
        if len(self.policies) > 1 and self.chance(0.2):
            policy["mode"] = "report"
        if self.chance(0.15):
            policy["windows"] = pick((*WINDOWS, []))
        return policy

    def _cause(self, name):
        pick = self.random.choice
        after = pick(("5s", "20s", "20s", "90s"))
        newest = pick((0, 1, 1, 2))
        groups = {"groupBy": "metadata.labels.app"} if newest and self.chance(0.6) else {}
        unused = {"unused": {"after": after, "scaledDown": self.chance(0.5)}}
        return {
            "ttl": {"expire": {"after": {"annotation": TTL}, "at": {"annotation": EXPIRES}}},
            "old": {"expire": {"after": after, "keepNewest": newest} | groups},
            "jobs": {"expire": {"after": after, "from": "finished", "keepNewest": newest} | groups},
            "unused": unused,
            "idle": unused,
            "tenants": {
                "owner": {"kind": "Tenant", "name": {"label": "tenant"}},
                "unseenGrace": pick(("0s", "5s", "40s", "90s")),
            },
        }[name]
