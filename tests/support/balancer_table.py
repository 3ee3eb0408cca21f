"""Load balancers and their cluster, with no I/O, to try decisions on. Every write succeeds."""

from msgspec.structs import replace

from gcd.cloud.aws.elb_shapes import with_tags
from gcd.cloud.aws.elb_tags import meaning
from gcd.core.balancers.inventory import BalancerInventory
from gcd.core.balancers.model import Balancer, Details, Part
from gcd.core.model.queries import Reread, Unknown
from gcd.core.model.verdict import Operation
from tests.support import core

HOUR = 3600
CLUSTER = {"elbv2.k8s.aws/cluster": "prod"}
WEB = CLUSTER | {"service.k8s.aws/stack": "shop/web"}
DNS_NAME = "web-123.elb.example"


def part(kind, name, tags=WEB, **fields):
    return Part(kind=kind, name=name, uid=f"arn:{name}", **meaning(tags), **fields)


class Table(core.Table):
    """The cloud has `balancers` and `parts`, by name. `web` has a target group and a group."""

    def __init__(self, tags=WEB, after="1h", cluster="here", **policy):
        own = {"clusterName": "prod", **({"after": after} if after else {})}
        super().__init__({"name": "balancers", "loadBalancers": own, **policy})
        self.cluster = cluster
        self.parts = {
            "tg": part("TargetGroup", "tg", tags),
            "sg": part("SecurityGroup", "sg", tags),
        }
        self.balancers, self.deleted = {}, []
        self.add("web", tags)
        self.healthy = self.protected = False
        self.at_reread = lambda: None  # what happens just before a deletion; it may give an error
        self.restart()

    def add(self, name, tags=WEB):
        bare = Balancer(
            name=name,
            uid=f"arn:{name}",
            type="network",
            dns_name=f"{name}-123.elb.example",
            created=0,
        )
        self.balancers[name] = with_tags(bare, tags)

    def restart(self):
        settings = self.world.rules.policies["balancers"].load_balancers
        self.inventory = BalancerInventory("balancers", settings, self.index)
        self.inventory.enforced, self.inventory.cluster = True, self.cluster
        self.world.balancers["balancers"] = self.inventory

    def tag(self, name, tags):
        """An empty value takes a tag off."""
        own = self.balancers if name in self.balancers else self.parts
        merged = {key: value for key, value in (own[name].tags | tags).items() if value}
        own[name] = replace(own[name], **meaning(merged))

    def settle(self, after=0):
        """Make writes until there is none. Give each thing's reason."""
        self.now += after
        for _ in range(20):
            self.verdicts = self._judge()
            actions = [verdict.action for verdict in self.verdicts.values() if verdict.action]
            if not actions:
                return {name: verdict.reason for name, verdict in self.verdicts.items()}
            for action in actions:
                name = action.cloud_uid.removeprefix("arn:")
                if action.operation is Operation.TAG_BALANCER:
                    self.tag(name, action.tags)
                else:
                    del (self.balancers if name in self.balancers else self.parts)[name]
                    self.deleted.append(name)
        raise AssertionError("it writes for ever")

    def reason(self, after=0):
        return self.settle(after).get("web")

    def _judge(self):
        self._list()
        verdicts = {}
        for name in sorted(self.inventory.ids()):
            key = self.inventory.key(name)
            decision = self.decide(key, self.world.members(key), whole=False)
            self.world.board.record(key, decision.verdicts)
            if decision.notes.memory:
                self.inventory.memories[name] = decision.notes.memory
            verdicts |= {verdict.subject.name: verdict for verdict in decision.verdicts}
        return verdicts

    def _list(self):
        details = Details(self.protected, self.healthy, tuple(self.parts.values()))
        groups = tuple(x.uid for x in self.parts.values() if x.kind == "SecurityGroup")
        whole = [
            replace(x, details=details, security_groups=groups) for x in self.balancers.values()
        ]
        self.inventory.put_all(whole, self.parts.values(), self.now)

    def _answer(self, query):
        if not isinstance(query, Reread):
            return super()._answer(query)
        error = self.at_reread()
        self._list()
        return Unknown(error) if error else ()
