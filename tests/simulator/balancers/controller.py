"""A load balancer controller that makes, adopts and often fails to delete. It notes the `truth`."""

from gcd.ports.cloud import CloudError
from tests.simulator.balancers.bodies import (
    BALANCER,
    CLUSTER,
    GROUP,
    PARAMETERS,
    PARTS,
    SECURITY_GROUP,
    TARGET_GROUP,
    key_for,
    owners_of,
    resources,
)
from tests.simulator.disks.bodies import body_of, name_of
from tests.simulator.objects import key_of, truth

CLASSIC = "classic"
_CLUSTER_TAG = "elbv2.k8s.aws/cluster"
_STACK_TAGS = {
    "Service": "service.k8s.aws/stack",
    "Ingress": "ingress.k8s.aws/stack",
    GROUP: "ingress.k8s.aws/stack",
    "Gateway": "gateway.k8s.aws.alb/stack",
}
_PREFIXES = {BALANCER: "lb", TARGET_GROUP: "tg", SECURITY_GROUP: "sg"}


def is_classic(stack):
    return stack.name.startswith("old")


def address_of(kind, dns):
    """The status of an object that a load balancer serves."""
    if kind == "Gateway":
        return {"status": {"addresses": [{"value": dns}]}}
    return {"status": {"loadBalancer": {"ingress": [{"hostname": dns}]}}}


class Controller:
    """It finds what it made by the tags, and a classic one's group by its name."""

    collecting, busy = True, False

    def __init__(self, run):
        self._run, self._store, self._random = run, run.store, run.random

    def wake(self):
        """It acts only when it is told of a stack."""

    def reconcile(self, stack):
        owners = [x for x in owners_of(stack, self._store.objects) if x["kind"] != PARAMETERS]
        if not owners:
            return
        if balancer := self._find(BALANCER, stack=stack, foreign=""):
            self._run.tally["adoption"] += 1
        else:
            balancer = self.make(stack)
        for owner in owners:
            meant = {"metadata": {"truth": {"reaches": name_of(balancer)}}}
            self._store.merge(key_of(owner), address_of(owner["kind"], balancer["dns"]) | meant)

    def make(self, stack, cluster=CLUSTER, title=""):
        classic, random = is_classic(stack), self._random
        # Classic ones share a name, which so passes from one Service or cluster to another.
        title = title or (
            CLASSIC if classic else f"k8s-{cluster}-{stack.sort}-{stack.name}".lower()
        )
        for other in resources(self._store.objects, BALANCER):
            if other["title"] == title and (other["type"] == CLASSIC) == classic:
                title += f"-{self._store.serial}"
        path = "/".join(filter(None, stack[1:]))
        foreign = "" if cluster == CLUSTER else "another cluster's"
        meaning = {"stack": stack, "foreign": foreign}
        if classic:
            mark = {f"kubernetes.io/cluster/{cluster}": "owned"}
            tags = mark | {"kubernetes.io/service-name": path}
            parts = [
                self._part(SECURITY_GROUP, f"k8s-elb-{title}", mark, foreign=foreign, of=title)
            ]
        else:
            tags = {_CLUSTER_TAG: cluster, _STACK_TAGS[stack.sort]: path}
            kinds = random.choice((PARTS, PARTS, (TARGET_GROUP,), (TARGET_GROUP, *PARTS)))
            parts = [self._part(x, f"{title}-{n}", tags, **meaning) for n, x in enumerate(kinds)]
        if random.random() < 0.5:
            parts.append(self.stranger(stack))
        fields = {
            "type": CLASSIC if classic else "application",
            "dns": f"{title}-{self._store.serial}.elb.example.com",
            "parts": list(map(name_of, parts)),
            "state": "active" if classic or random.random() < 0.8 else "provisioning",
            "protected": False,
        }
        body = self._create(BALANCER, title, tags, fields, meaning)
        self._run.loop.call_later(random.uniform(1, 30), self._settle, key_of(body))
        return body

    def stranger(self, stack):
        """A part that a load balancer may use, and that was not made for it alone."""
        path = {_STACK_TAGS[stack.sort]: "/".join(filter(None, stack[1:]))}
        ours = {_CLUSTER_TAG: CLUSTER}
        why, tags = self._random.choice(
            (
                ("the backend group", ours | {"elbv2.k8s.aws/resource": "backend-sg"}),
                ("a person's", {}),
                ("the nodes'", {f"kubernetes.io/cluster/{CLUSTER}": "owned"}),
                ("another stack's", ours | {"service.k8s.aws/stack": "apps/never"}),
                ("another cluster's", path | {_CLUSTER_TAG: "other"}),
                ("shared", path | ours | {f"kubernetes.io/cluster/{CLUSTER}": "shared"}),
            )
        )
        return self._part(SECURITY_GROUP, f"{why} {tags}", tags, foreign=why)

    def clean_up(self, stack):
        """It may stop after any call."""
        if owners_of(stack, self._store.objects):
            return
        found = resources(self._store.objects, BALANCER), resources(self._store.objects, *PARTS)
        for body in (x for own in found for x in own if truth(x).get("stack") == stack):
            if self._random.random() < 0.3:
                return
            if not truth(body)["foreign"]:
                self.delete(name_of(body))

    def delete(self, name):
        try:
            self._run.account.delete(name)
        except CloudError as error:
            self._run.note(f"{name} is not deleted: {error}")

    def _part(self, kind, title, tags, **meaning):
        for body in resources(self._store.objects, kind):
            if body["title"] == title:
                self._run.tally["adopted part"] += "gcd/follows" in body["tags"]
                return body
        return self._create(kind, title, tags, {}, meaning)

    def _find(self, kind, **meaning):
        found = resources(self._store.objects, kind)
        return next((x for x in found if meaning.items() <= truth(x).items()), None)

    def _create(self, kind, title, tags, fields, meaning):
        name = f"{_PREFIXES[kind]}-{self._store.serial:04}"
        fields |= {"title": title, "tags": tags, "healthy": False, "began": self._store.now()}
        return self._store.create(body_of(key_for(name).kind, name, fields, truth=meaning))

    def _settle(self, key):
        if key in self._store.objects:
            self._store.merge(key, {"state": "active"})
