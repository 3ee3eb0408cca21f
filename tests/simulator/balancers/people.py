"""What people and other tools do to load balancers. Each notes what it means under `truth`."""

from tests.simulator.balancers.bodies import (
    BALANCER,
    BINDING,
    CLUSTER,
    GROUP,
    KEEP,
    PARAMETERS,
    PARTS,
    TARGET_GROUP,
    USERS,
    Stack,
    key_for,
    owners_of,
    parts_of,
    resources,
)
from tests.simulator.balancers.controller import CLASSIC, address_of
from tests.simulator.disks.bodies import body_of, name_of
from tests.simulator.objects import Key, key_in, key_of, new, truth

HOME = "apps"
_STACKS = (
    *(Stack("Service", HOME, name) for name in ("web", "old-a", "old-b")),
    *(Stack(sort, HOME, "web") for sort in ("Ingress", "Gateway")),
    Stack(GROUP, "", "web"),
)
# Why a resource is not this cluster's alone, and the tags that say so.
_FOREIGN = {
    "two clusters'": {"kubernetes.io/cluster/other": "owned"},
    "shared": {f"kubernetes.io/cluster/{CLUSTER}": "shared"},
    "CloudFormation's": {"aws:cloudformation:stack-name": "edge"},
}


class People:
    def __init__(self, run):
        self._run, self._store, self._random = run, run.store, run.random
        served = (*run.server.kinds, GROUP)
        self._stacks = self._random.sample([x for x in _STACKS if x.sort in served], 3)
        self._claims = (
            *(self.bring_back, self.bring_back, self.visit, self.point_at, self.bind),
            *(self.keep, self.protect, self.heal, self.give_away, self.mention),
        )
        changes = {
            **dict.fromkeys(self._claims, 0.8),
            self.let_go: 4,
            self.visit: 2,
            self.delete: 0.7,
            self.copy: 0.5,
            self.lend: 0.5,
            self.namesake: 0.5,
        }
        self.deeds = {self._on_any(change): weight for change, weight in changes.items()}
        self.deeds |= {
            lambda: self.make_owner(self._random.choice(self._stacks)): 3,
            lambda: self.remove_owner(self._random.choice(self._stacks)): 7,
            self.make_foreign: 0.7,
            lambda: run.lag(self._random.sample(USERS, 2)): 1,
            run.deny: 1,
        }
        self._store.listeners.append(self._aim)

    def populate(self):
        self._store.create(body_of("Namespace", "kube-system", {}))
        for stack in self._stacks:
            self.make_owner(stack)
            self._run.controllers.reconcile(stack)
            if self._chance(0.5):
                self._run.later(self._random.uniform(0, 5), self.remove_owner, stack)

    def make_owner(self, stack):
        if stack.sort == GROUP:
            self.join(stack)
        elif Key(*stack) not in self._store.objects:
            self._store.create(new(Key(*stack), {"spec": {}}, truth={"owns": stack}))
        self._run.later(self._random.choice((0.1, 3, 20)), self._run.controllers.reconcile, stack)

    def join(self, stack):
        meaning = {"owns": stack}
        ways = ["annotation", "finalizer"] + [PARAMETERS] * (PARAMETERS in self._run.server.kinds)
        way = self._random.choice(ways)
        if way == "annotation":
            notes = {"alb.ingress.kubernetes.io/group.name": stack.name}
            self._add("Ingress", {}, annotations=notes, truth=meaning)
        elif way == "finalizer":
            self._add(
                "Ingress", {}, finalizers=[f"group.ingress.k8s.aws/{stack.name}"], truth=meaning
            )
        else:
            self._add(PARAMETERS, {"spec": {"group": {"name": stack.name}}}, truth=meaning)

    def remove_owner(self, stack):
        """Mostly while its controller is away, and with its finalizer taken off."""
        for owner in owners_of(stack, self._store.objects):
            if stack.sort == GROUP and owner["kind"] == "Ingress" and self._chance(0.4):
                left = {"annotations": None, "finalizers": None, "truth": None}
                self._store.merge(key_of(owner), {"metadata": left, "status": None})
            else:
                self._store.erase(key_of(owner))
        if self._chance(0.15):
            self._run.later(self._random.uniform(0, 20), self._run.controllers.clean_up, stack)

    def make_foreign(self):
        self._run.controllers.make(self._random.choice(self._stacks), "other")

    def bring_back(self, body):
        if stack := truth(body).get("stack"):
            self.make_owner(stack)

    def visit(self, body):
        """Its owner is back for a moment."""
        if stack := truth(body).get("stack"):
            self.make_owner(stack)
            self._run.later(self._random.choice((0, 1, 8)), self.remove_owner, stack)

    def point_at(self, body):
        if dns := body.get("dns"):
            dns = self._random.choice((dns, dns.upper(), f"dualstack.{dns}."))
            kind = self._random.choice([x for x in USERS[:3] if x in self._run.server.kinds])
            alias = kind == "Service" and self._chance(0.5)
            fields = {"spec": {"externalName": dns}} if alias else address_of(kind, dns)
            self._add(kind, fields, truth={"reaches": name_of(body)})

    def mention(self, body):
        if dns := body.get("dns"):
            notes = {"external-dns.alpha.kubernetes.io/target": dns}
            self._add("Service", {}, annotations=notes, truth={"mentions": name_of(body)})

    def bind(self, body):
        groups = [x for x in self._family(body) if x["kind"] == TARGET_GROUP]
        if groups and BINDING in self._run.server.kinds:
            group = self._random.choice(groups)
            spellings = {"targetGroupARN": name_of(group)}, {"targetGroupName": group["title"]}
            fields = {"spec": self._random.choice(spellings)}
            meant = {"binds": name_of(group)} | {"names": fields["spec"].get("targetGroupName")}
            self._add(BINDING, fields, truth=meant)

    def keep(self, body):
        self._store.merge(key_of(self._random.choice(self._family(body))), {"tags": {KEEP: "true"}})

    def protect(self, body):
        if body.get("type", CLASSIC) != CLASSIC:
            self._store.merge(key_of(body), {"protected": True})

    def heal(self, body):
        served = [
            x for x in self._family(body) if x["kind"] == TARGET_GROUP or x.get("type") == CLASSIC
        ]
        if served:
            self._store.merge(key_of(self._random.choice(served)), {"healthy": True})

    def give_away(self, body):
        body, why = self._random.choice(self._family(body)), self._random.choice(list(_FOREIGN))
        meant = {"truth": {"foreign": truth(body)["foreign"] or why}}
        self._store.merge(key_of(body), {"tags": _FOREIGN[why], "metadata": meant})

    def let_go(self, body):
        """Undo whatever keeps it, but for its owner."""
        family = self._family(body)
        names = set(map(name_of, family))
        for each in family:
            unprotected = {"protected": False} if "protected" in each else {}
            self._store.merge(key_of(each), {"tags": {KEEP: None}, "healthy": False} | unprotected)
        for user in resources(self._store.objects, *USERS):
            meant = truth(user)
            if "owns" not in meant and names & set(meant.values()):
                self._store.erase(key_of(user))

    def delete(self, body):
        self._run.controllers.delete(name_of(body))

    def copy(self, body):
        """A tool gives a new load balancer of the same stack all of this one's tags."""
        if body["kind"] == BALANCER and not truth(body)["foreign"]:
            made = self._run.controllers.make(truth(body)["stack"])
            self._store.merge(key_of(made), {"tags": body["tags"]})

    def lend(self, body):
        """Another load balancer comes to use one of its groups."""
        part = self._random.choice(self._family(body))
        others = resources(self._store.objects, BALANCER)
        if part["kind"] != BALANCER and others:
            other = self._random.choice(others)
            parts = list(dict.fromkeys([*other["parts"], name_of(part)]))
            self._store.merge(key_of(other), {"parts": parts})

    def namesake(self, body):
        """A classic one is replaced by another of its name, or another sort takes the name too."""
        if body["kind"] == BALANCER:
            self._run.tally["namesake"] += 1
            if body["type"] == CLASSIC:
                self.delete(body)
            stack = Stack("Service", HOME, self._random.choice(("old-a", "old-b")))
            cluster = self._random.choice((CLUSTER, CLUSTER, "other"))
            self._run.controllers.make(stack, cluster, body["title"])

    def disturb(self, name):
        if body := self._store.objects.get(key_for(name)):
            self._run.tally["ambush"] += 1
            self._random.choice((*self._claims, self.namesake))(body)
            if self._chance(0.7):
                self._run.later(self._random.uniform(2, 20), self._abandon, body)

    def ambush_write(self, key):
        """gcd writes only its state to the cluster."""

    def ambush_read(self, key):
        """An owner comes just after gcd was told that it is gone."""
        if (stack := Stack(*key)) in self._stacks:
            self.make_owner(stack)

    def ambush_answer(self, verb, key):
        if verb == "list" and key.kind in USERS and self._chance(0.3):
            self._on_any(lambda body: self.disturb(name_of(body)))()
            return True
        return False

    def _abandon(self, body):
        if latest := self._store.objects.get(key_of(body)):
            self.let_go(latest)
        if stack := truth(body).get("stack"):
            self.remove_owner(stack)

    def _aim(self, change):
        """Act between gcd's steps, where its watches and its last read show nothing."""
        run, before, after = self._run, change.before, change.after
        if not before or change.key.kind not in (BALANCER, *PARTS):
            return
        if after and len(after["tags"]) <= len(before["tags"]):
            return
        if self._chance(0.15):
            run.later(self._random.choice((0, 0.01, 1)), run.kill)
        if self._chance(run.weather.ambush):
            if self._chance(0.6):
                run.lag(USERS)
            name = self._random.choice([name_of(before)] if after else before.get("parts", [""]))
            if name:
                run.later(self._random.uniform(0, 4), self.disturb, name)

    def _add(self, kind, fields, **metadata):
        key = key_in(self._random.choice((HOME, "edge")), kind, f"user-{self._store.serial}")
        self._store.create(new(key, fields, **metadata))

    def _family(self, body):
        return [body, *parts_of(body, self._store.objects)] if "parts" in body else [body]

    def _on_any(self, change):
        def deed():
            kinds = (BALANCER,) if self._chance(0.8) else PARTS
            if there := resources(self._store.objects, *kinds):
                change(self._random.choice(there))

        return deed

    def _chance(self, chance):
        return self._random.random() < chance
