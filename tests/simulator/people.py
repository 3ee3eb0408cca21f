"""What people and their tools do to the cluster, often at the worst moment."""

from tests.simulator.objects import (
    DEFINITIONS,
    KINDS,
    QUEUES,
    STATE,
    Key,
    annotations,
    is_finished,
    key_of,
    labels,
    merged,
    new,
    references,
    terminating,
    truth,
    version,
)
from tests.simulator.scenario import (
    AFAR,
    EMPTYING,
    HOME,
    NUMBERS,
    OPERATOR,
    OPT_OUTS,
    SIZES,
    TENANTS,
    reference_to,
    sized,
)
from tests.simulator.users import BOOTSTRAP_AGGREGATION, PART, WAYS, needing

_MORE_NUMBERS = "123456"
_CHILDREN = ("Lease", "Gadget", "ServiceAccount", "Secret", "Secret", "ConfigMap", "Service")
_READY = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}


class People:
    def __init__(self, run):
        self._run = run
        self._store = run.store
        self._scenario = run.scenario
        self._random = run.scenario.random
        self.deeds = {
            self.delete_owner: 8,
            self.flap_owner: 3,
            self.make_owner: 4,
            self.orphan_owner: 0.7,
            self.make_dependent: 4,
            self.leak: 10 if run.scenario.breaker else 0,
            self.delete_dependent: 0.7,
            self.relabel: 2,
            self.toggle_keep: 1.5,
            self.adopt: 1,
            self.make_user: 2,
            self.end_user: 2,
            self.make_child: 2,
            self.cling_unseen: 4,
            self.start_app: 3 if run.scenario.serving else 0.3,
            self.crash_app: 1.5 if run.scenario.serving else 0,
            self.toggle_operator: 1 if "Widget" in run.scenario.kinds else 0,
            self.remove_definition: 0.6,
            self.submit_workload: 3 if run.scenario.kueue else 0,
            self.finish_workload: 1.5 if run.scenario.kueue else 0,
            self.fill_namespace: 1.5 if "Namespace" in run.scenario.kinds else 0,
            self.resize: 8 if run.scenario.filters else 0,
        }

    def populate(self):
        scenario = self._scenario
        for kind in scenario.installed_kinds():
            self.install(kind)
        for name in TENANTS:
            self._create(scenario.body(Key("Tenant", "", name)))
        if scenario.chance(0.7):
            self.toggle_operator()
        if scenario.kueue:
            self._make_queues()
        for deed, times in (
            (self.make_dependent, 6),
            (self.make_owner, 5),
            (self.make_dependent, self._random.randint(2, 12)),
            (self.make_child, self._random.choice((0, 2, 5))),
            (self.make_user, self._random.randint(1, 4)),
            (self.start_app, 1 + 2 * scenario.serving),
            (self.submit_workload, 3 * scenario.kueue),
            (self.fill_namespace, "Namespace" in scenario.kinds),
        ):
            for _ in range(times):
                deed()
        if scenario.chance(0.15):  # enough of one kind that gcd reads their bodies by a list
            links = scenario.links(self._store.objects)
            for number in range(10):
                self._create(scenario.plain(Key("ConfigMap", HOME, f"bulk{number}"), **links))

    def _make_queues(self):
        scenario = self._scenario
        for number in NUMBERS[:2]:
            links = scenario.links(self._store.objects)
            local = scenario.body(Key("LocalQueue", HOME, f"l{number}"), **links)
            self._create(local)
            self._create(
                scenario.body(Key("ClusterQueue", "", local["spec"]["clusterQueue"]), **links)
            )

    def install(self, kind):
        self._create(new(DEFINITIONS[kind], finalizers=[EMPTYING]))

    def make_owner(self):
        self._create(self._scenario.owner())

    def delete_owner(self, *, orphan=False):
        for _ in range(3):
            body = self._scenario.owner()
            if key_of(body) in self._store.objects:
                self._store.delete(key_of(body), orphan=orphan)
                break
        return body

    def orphan_owner(self):
        self.delete_owner(orphan=True)

    def flap_owner(self):
        pause = self._random.choice((0.01, 1, 5, 25)) * self._random.random()
        self._run.later(pause, self._create, self.delete_owner())

    def bring_back_owner(self, key):
        body = self._store.objects[key]
        owners = [
            Key("Tenant", "", labels(body).get("tenant")),
            Key("Widget", HOME, labels(body).get("widget")),
        ]
        for owner in owners:
            if owner.name in (*TENANTS, *(f"w{number}" for number in NUMBERS)):
                pause = self._random.choice((0, 1, 10)) * self._random.random()
                self._run.later(pause, self._create, self._scenario.body(owner))

    def leak(self):
        """A little more garbage, which a breaker must add to what has gone before."""
        key = Key("ConfigMap", HOME, f"leak{self._store.serial}")
        links = {"labels": {"tenant": "ghost"}, "annotations": {"tenant-uid": "uid-0"}}
        self._create(self._scenario.plain(key, **self._scenario.written(links)))

    def make_dependent(self):
        scenario = self._scenario
        key = scenario.key(self._random.choice(scenario.kinds))
        self._create(scenario.dependent(key, self._store.objects))

    def delete_dependent(self):
        if key := self._some_dependent():
            self._store.delete(key)

    def relabel(self, key=None):
        if key := key or self._some_dependent():
            body = self._store.objects[key]
            unlinked = {name: None for name in labels(body) if name not in ("gcd/keep", PART)}
            body = merged(body, {"metadata": {"labels": unlinked}})
            if self._scenario.chance(0.85):
                links = self._scenario.links(self._store.objects)
                if "managedFields" in links and "tenant-uid" in annotations(body):
                    # Whoever links it anew also takes over the UID that it leaves in place.
                    fields = links["managedFields"][0]["fieldsV1"]["f:metadata"]
                    fields["f:annotations"]["f:tenant-uid"] = {}
                body = merged(body, {"metadata": links})
            self._store.update(body)

    def toggle_keep(self, key=None):
        if key := key or self._some_dependent():
            body = self._store.objects[key]
            carrier, name, value = self._random.choice(OPT_OUTS)
            if name in labels(body) or name in annotations(body):
                change = {"labels": {name: None}, "annotations": {name: None}}
            else:
                change = {carrier: {name: value}}
            self._store.merge(key, {"metadata": change})

    def resize(self, key=None):
        """Change what `where` makes of an object."""
        if key := key or self._some_dependent():
            self._run.tally["resize"] += 1
            self._store.update(sized(self._store.objects[key], self._random.choice(list(SIZES))))

    def adopt(self, key=None):
        key = key or self._some("ConfigMap", "Secret")
        if key and key.kind in ("ConfigMap", "Secret") and key.namespace == HOME:
            owners = self._scenario.controlled_by(self._store.objects, "Widget", "Deployment")
            self._store.merge(key, {"metadata": {"ownerReferences": owners}})

    def replace(self, key, *, by_restore=False):
        old = self._store.objects[key]
        self._store.erase(key)
        body = self._scenario.dependent(key, self._store.objects)
        if by_restore and self._scenario.chance(0.7):
            body = merged(body, {"metadata": {"labels": {"gcd/keep": "true"}}})
        self._store.create(body, reused_version=version(old) if by_restore else None)
        if by_restore:
            self._run.server.compact()

    def make_user(self, used=None):
        """Something that needs an object, or only seems to. It may be a dependent too."""
        scenario, objects = self._scenario, self._store.objects
        used = used or self._some_dependent() or scenario.key("ConfigMap")
        if used.kind == "RoleBinding":
            used = scenario.key("ServiceAccount")
        ways = [way for way in (*WAYS, BOOTSTRAP_AGGREGATION) if used.kind in way.targets]
        if not ways:
            return
        way = self._random.choices(ways, [1 if each.sort == "mention" else 2 for each in ways])[0]
        home = AFAR if way.from_afar else used.namespace or HOME
        key = scenario.key(self._random.choice(way.users), home, _MORE_NUMBERS)
        metadata = {}
        if key.kind == "Pod" and home == HOME and scenario.chance(0.5):
            metadata = {"ownerReferences": scenario.controlled_by(objects, "Deployment")}
        elif used in objects and way.sort and home == HOME and scenario.chance(0.4):
            metadata = _links_of(objects[used])
        self._create(needing(scenario.plain(key, **metadata), way, used))
        if key.kind == "ClusterRole" and scenario.chance(0.7):
            self.make_user(key)

    def end_user(self):
        users = [key for key, body in self._store.objects.items() if truth(body).get("needs")]
        key = self._random.choice(users) if users else None
        if key and key.kind == "Pod" and self._scenario.chance(0.4):
            self._store.merge(key, {"status": {"phase": "Succeeded", "conditions": None}})
        elif key:
            self._store.delete(key)

    def make_child(self, parent=None):
        """A child by ownerReferences, which may be wanted, and may have children of its own."""
        scenario, objects = self._scenario, self._store.objects
        parent = parent or self._some_dependent()
        if parent not in objects or parent.namespace not in ("", HOME):
            return
        kind = self._random.choice(_CHILDREN + ("Namespace",) * 7 * (not parent.namespace))
        owners = [reference_to(objects[parent], controller=scenario.chance(0.5))]
        if KINDS[kind].namespaced and scenario.chance(0.15):
            if (other := self._some("ConfigMap", "Deployment")) not in (None, parent):
                owners.append(reference_to(objects[other], controller=False))
        key = scenario.key(kind, numbers=_MORE_NUMBERS)
        metadata = scenario.links(objects) if scenario.chance(0.2) else {}
        if self._create(scenario.plain(key, ownerReferences=owners, **metadata)):
            deeper = self.fill_namespace if kind == "Namespace" else self.make_child
            for deed, chance in ((deeper, 0.5), (self.toggle_keep, 0.2), (self.make_user, 0.3)):
                if scenario.chance(chance):
                    deed(key)

    def cling_unseen(self):
        """An object gains a user or a child while the watches lag, and its owner goes."""
        key = self._some_dependent()
        if key is None:
            return
        first = self._store.serial
        self._random.choice((self.make_user, self.make_user, self.make_child))(key)
        if made := self._store.history[first + 1 :]:
            self._run.lag({change.key.kind for change in made})
        tenant = Key("Tenant", "", labels(self._store.objects[key]).get("tenant"))
        if tenant in self._store.objects:
            self._store.delete(tenant)

    def start_app(self):
        """A Deployment or a Widget gets a Ready Pod, perhaps through a ReplicaSet."""
        parent = self._store.objects.get(self._some("Deployment", "Widget"))
        for kind in ("ReplicaSet", "Pod")[self._scenario.chance(0.5) :] if parent else ():
            key = Key(kind, HOME, f"app{self._store.serial}")
            body = self._scenario.plain(key, ownerReferences=[reference_to(parent)])
            parent = self._create(body | (_READY if kind == "Pod" else {}))

    def crash_app(self):
        for key, body in self._store.objects.items():
            if key.kind == "Pod" and references(body) and self._scenario.chance(0.7):
                self._store.merge(key, {"status": {"conditions": None}})

    def toggle_operator(self):
        if OPERATOR in self._store.objects:
            self._store.delete(OPERATOR)
        else:
            self._create(new(OPERATOR))

    def remove_definition(self):
        if DEFINITIONS["Tenant"] in self._store.objects:
            self._store.delete(DEFINITIONS["Tenant"])
            self._run.later(self._random.uniform(5, 60), self.install, "Tenant")

    def submit_workload(self):
        key = Key("Workload", HOME, f"job{self._store.serial}")
        self._create(self._scenario.body(key))

    def finish_workload(self):
        key = self._some("Workload")
        if key and not is_finished(self._store.objects[key]):
            finished = {"type": "Finished", "status": "True"}
            self._store.merge(key, {"status": {"conditions": [finished]}})

    def fill_namespace(self, namespace=None):
        scenario, objects = self._scenario, self._store.objects
        namespace = namespace or scenario.key("Namespace")
        kind = self._random.choice(("PersistentVolumeClaim", "Service", "Gadget"))
        key = scenario.key(kind, namespace.name, "1")
        if key in objects:
            self._store.delete(key)
        elif namespace in objects and not terminating(objects[namespace]):
            self._create(new(key, labels={"gcd/keep": "true"} if scenario.chance(0.3) else {}))
            if scenario.chance(0.3):
                self.make_user(key)

    def ambush_read(self, key):
        """An owner comes back just after gcd has asked for it."""
        if key.kind in ("Tenant", "Widget"):
            self._run.later(self._random.uniform(0, 0.05), self._create, self._scenario.body(key))

    def ambush_answer(self, verb, key):
        """Make an answer wrong before it arrives, behind a watch that lags. True if it could."""
        first, objects = self._store.serial, self._store.objects
        if verb == "get" and key.kind == "Tenant" and terminating(objects[key]):
            self._store.erase(key)
            self._create(self._scenario.body(key))
        elif verb == "list" and key.kind == "Pod":
            for used in objects:
                tenant = Key("Tenant", "", labels(objects[used]).get("tenant"))
                if tenant.name and tenant not in objects and used.kind == "ConfigMap":
                    pod = Key("Pod", HOME, f"late{self._store.serial}")
                    self._create(needing(self._scenario.plain(pod), WAYS[0], used))
                    break
        if overtaken := self._store.serial != first:
            self._run.tally["overtaken answer"] += 1
            self._run.lag({key.kind})
        return overtaken

    def ambush_write(self, key):
        """An object changes while gcd's write to it is on its way."""
        if key == STATE or key not in self._store.objects:
            return
        self._run.tally["ambush"] += 1
        deeds = (self.relabel, self.toggle_keep, self.adopt, self.make_user, self.replace)
        deeds += (self.make_child,) + (self.resize,) * 3 * self._scenario.filters
        if self._scenario.chance(0.15):
            self.replace(key, by_restore=True)
        elif self._scenario.chance(0.6 if key.kind in QUEUES else 0.2):
            self.bring_back_owner(key)
        else:
            self._random.choice(deeds)(key)

    def _some(self, *kinds):
        keys = [key for key in self._store.objects if key.kind in kinds and key.namespace == HOME]
        return self._random.choice(keys) if keys else None

    def _some_dependent(self):
        keys = [
            key
            for key, body in self._store.objects.items()
            if key.kind in self._scenario.kinds and key.namespace in ("", HOME)
            if "owner" not in labels(body) and "kubernetes.io/bootstrapping" not in labels(body)
        ]
        return self._random.choice(keys) if keys else None

    def _create(self, body):
        objects = self._store.objects
        if body["kind"] in DEFINITIONS:
            definition = objects.get(DEFINITIONS[body["kind"]])
            if definition is None or terminating(definition):
                return None
        return None if key_of(body) in objects else self._store.create(body)


def _links_of(body):
    """What a tool gives each object of one release."""
    metadata = body["metadata"]
    links = {
        "labels": {k: v for k, v in labels(body).items() if k not in ("gcd/keep", PART)},
        "annotations": {k: v for k, v in annotations(body).items() if k == "tenant-uid"},
    }
    authors = {"managedFields": metadata.get("managedFields")}
    return links | authors | {"truth": {"copied": truth(body).get("copied", False)}}
