"""Drawing a config, and the objects that it is about."""

from tests.simulator.objects import (
    KINDS,
    MENTIONABLE,
    QUEUES,
    STATE,
    WEBHOOKS,
    Key,
    key_in,
    key_of,
    merged,
    new,
    uid,
)
from tests.simulator.users import PART, WAYS, needing

HOME = "apps"
AFAR = "elsewhere"
TENANTS = ("a", "b", "c")
RELEASES = ("r", "s")
NUMBERS = ("1", "2", "3")
OPERATOR = Key("Deployment", "operators", "widgets")

CLEANUP = "example.com/cleanup"  # the operator removes this one, while it is installed
BRIEF = "example.com/brief"  # this one always goes by itself, like a kubelet's wait for a Pod
QUEUE_IN_USE = "kueue.x-k8s.io/resource-in-use"
EMPTYING = "example.com/emptying"  # a Namespace or CRD waits for its contents
# The stopPolicy that a queue's author gave it, for the oracle.
FIRST_STOP_POLICY = "example.com/first-stop-policy"

OPT_OUTS = (
    ("labels", "gcd/keep", "true"),
    ("annotations", "gcd/keep", "true"),
    ("annotations", "gcd/keep", "until-owner"),
    ("annotations", "helm.sh/resource-policy", "keep"),
)
# One reads the body and one only metadata. Each holds for an object with no size.
FILTERS = (
    "abs(spec.size || `0`) < `10`",
    "abs(to_number(metadata.annotations.size || '0')) < `10`",
)
SIZES = {"true": 3, "false": 50, "fails": "huge"}  # by what they make of either filter
_DEPENDENTS = (
    *("Secret", "Secret", "PersistentVolumeClaim", "Deployment", "Deployment", "Widget", "Widget"),
    *("ServiceAccount", "RoleBinding", "ClusterRole", "ClusterRole", "Namespace"),
    *("Service", "Ingress", "PriorityClass", WEBHOOKS),
)
# A mention names no kind, so kinds that can be mentioned differ in their names.
_LETTERS = {"ConfigMap": "m", "ServiceAccount": "u", "Service": "v", "PersistentVolumeClaim": "d"}
_OTHER_POLICIES = ("releases", "parts", "labelled", "references")


class Scenario:
    def __init__(self, random, *, filters=False):
        self.random = random
        self.filters = filters
        self.kueue = self.chance(0.3)
        self.kinds = list(dict.fromkeys(["ConfigMap", *random.sample(_DEPENDENTS, 4)]))
        self.kinds += ["Secret"] * ("ServiceAccount" in self.kinds and "Secret" not in self.kinds)
        self.kinds += QUEUES if self.kueue else ()
        self.policies = ["tenants", *random.sample(_OTHER_POLICIES, random.choice((0, 1, 1, 2)))]
        self.by_uid = self.chance(0.25)
        self.breaker = self.chance(0.3) and {
            "maxDeletes": random.randint(2, 6),
            "window": random.choice(("120s", "600s")),
        }
        self.copies = self.chance(0.25)
        self.serving = self.chance(0.4) and not {"Deployment", "Widget"}.isdisjoint(self.kinds)
        self.large = random.sample(("Pod", "Ingress", "Secret"), random.choice((0,) * 8 + (1, 2)))
        self.restores = self.chance(0.15)
        self._owners = {name: self._owner(name) for name in self.policies}

    def chance(self, probability):
        return self.random.random() < probability

    def config(self):
        """Each call draws new settings, as for a reload."""
        pick = self.random.choice
        names = [name for name in self.policies if name == "tenants" or self.chance(0.9)]
        return {
            "mode": "enforce" if self.chance(0.93) else "report",
            "instance": {"namespace": STATE.namespace},
            "limits": {"requestsPerSecond": pick((200, 2000, 10)), "workers": pick((1, 4, 32))},
            "breaker": self.breaker,
            "policies": [self._policy(name) for name in self.random.sample(names, len(names))],
        }

    def _owner(self, policy):
        if policy == "tenants":
            link = {"kind": "Tenant", "name": {"label": "tenant"}}
            return link | ({"uid": {"annotation": "tenant-uid"}} if self.by_uid else {})
        if policy == "releases":
            match = {"matchLabels": {"owner": "helm", "name": {"label": "release"}}}
            match |= {"namespace": HOME} if self.chance(0.5) else {}
            links = [{"kind": kind, **match} for kind in ("Secret", "ConfigMap")]
            return {"anyOf": links} if self.chance(0.5) else links[0]
        if policy == "parts":
            return {"kind": "Widget", "name": {"label": "widget"}, "namespace": HOME}
        return {"labelled": "gcd-labels", "references": "ownerReferences"}[policy]

    def _policy(self, name):
        pick = self.random.choice
        kinds = ["ConfigMap"] if name == "references" else self.kinds
        policy = {
            "name": name,
            "dependents": [self._dependents(kind) for kind in kinds],
            "owner": self._owners[name],
            "grace": pick(("0s", "0s", "2s", "10s", "30s", "70s")),
            "unseenGrace": pick(("0s", "5s", "40s", "90s", "never")),
        }
        if self.chance(0.1):
            policy["mode"] = "report"
        if name == "tenants" and self.chance(0.15):
            policy["when"] = "terminating"
        if name == "tenants" and self.by_uid:
            policy["onReplaced"] = pick(("hold", "keep", "collect"))
        if self.copies and name != "references" and self.chance(0.8):
            policy["writtenBy"] = ["helm", "terraform-*"]
        if self.serving and self.chance(0.8):
            policy["whenServing"] = "hold"
        if self.kueue:
            policy["queues"] = {"drain": pick(("finish", "finish", "idle"))}
            policy["queues"] |= {"evictAfter": "20s"} if self.chance(0.25) else {}
        if "Widget" in kinds and self.chance(0.6):
            policy["finalizers"] = [
                {"name": CLEANUP, "controller": OPERATOR._asdict(), "after": pick(("0s", "20s"))}
            ]
        return policy

    def _dependents(self, kind):
        entry = {"kind": kind}
        if self.chance(0.1):
            entry["selector"] = "tier!=fixed"
        if kind in ("ConfigMap", "Secret") and self.chance(0.1):
            entry["order"] = self.random.choice((1, 6))
        if kind == "Namespace" and self.chance(0.5):
            entry["contents"] = "delete"
        if self.filters and self.chance(0.7):
            entry["where"] = FILTERS[self.chance(0.3)]
        return entry

    def key(self, kind, namespace=HOME, numbers=NUMBERS):
        letter = _LETTERS.get(kind, kind[0].lower())
        return key_in(namespace, kind, f"{letter}{self.random.choice(numbers)}")

    def links(self, objects):
        """Labels and annotations that link a dependent to one or more owners, live or not."""
        pick, labels, annotations = self.random.choice, {}, {}
        policies = [name for name in self.policies if name != "references"]
        for policy in self.random.sample(policies, min(len(policies), pick((1, 1, 2)))):
            if policy == "tenants":
                labels["tenant"] = name = pick(TENANTS) if self.chance(0.92) else "ghost"
                tenant = objects.get(Key("Tenant", "", name))
                if self.by_uid and self.chance(0.95):
                    annotations["tenant-uid"] = uid(tenant) if tenant else "uid-0"
            elif policy == "releases":
                labels["release"] = pick(RELEASES)
            elif policy == "parts":
                labels["widget"] = self.key("Widget").name
            else:
                owner = pick((Key("Tenant", "", pick(TENANTS)), self.key("Widget")))
                labels["gcd/owner-kind"] = f"{owner.kind}.example.com"
                labels |= {"gcd/owner-name": owner.name, "gcd/owner-namespace": HOME}
        if self.chance(0.05):
            labels["tier"] = "fixed"
        return self.written({"labels": labels, "annotations": annotations})

    def written(self, links):
        """Add who wrote these links. In a copy, the tool may still own some other field."""
        if not self.copies:
            return links
        fields = {f"f:{part}": {f"f:{name}": {} for name in links[part]} for part in links}
        tool, copied = self.random.choice(("helm", "terraform-helm")), self.chance(0.25)
        writes = [{"manager": "kubectl" if copied else tool, "fieldsV1": {"f:metadata": fields}}]
        writes += [{"manager": tool, "fieldsV1": {"f:data": {}}}] * self.chance(0.5)
        return links | {"managedFields": writes, "truth": {"copied": copied}}

    def dependent(self, key, objects):
        metadata = self.links(objects)
        if self.chance(0.08):
            carrier, name, value = self.random.choice(OPT_OUTS)
            metadata[carrier][name] = value
        if key.kind in ("ConfigMap", "Secret") and self.chance(0.25):
            metadata["ownerReferences"] = self.controlled_by(objects, "Widget", "Deployment")
        body = self.body(key, **metadata)
        if self.filters and self.chance(0.5):
            body = sized(body, self.random.choice(list(SIZES)))
        return body

    def controlled_by(self, objects, *kinds):
        found = [b for key, b in objects.items() if key.kind in kinds and key.namespace == HOME]
        return [reference_to(self.random.choice(found))] if found else []

    def body(self, key, **metadata):
        """An object that may need a few others, whether or not they are there."""
        body = self.plain(key, **metadata)
        for way in WAYS:
            chance = 1 if key.kind == "RoleBinding" else 0.25 if way.sort != "mention" else 0.1
            if key.kind in way.users and not way.from_afar and self.chance(chance):
                kinds = [kind for kind in self.kinds if kind in MENTIONABLE]
                kind = self.random.choice(kinds if way.targets == MENTIONABLE else way.targets)
                body = needing(body, way, self.key(kind, key.namespace or HOME))
        return body

    def plain(self, key, **metadata):
        fields, waits_for = {}, []
        if key.kind == "Pod":
            waits_for = [BRIEF]
        elif key.kind == "ClusterRole":
            metadata["labels"] = metadata.get("labels", {}) | {PART: key.name}
        elif key.kind in QUEUES:
            stop = "Hold" if self.chance(0.1) else "None"
            fields = {"spec": {"stopPolicy": stop}}
            metadata["annotations"] = metadata.get("annotations", {}) | {FIRST_STOP_POLICY: stop}
            if key.kind == "LocalQueue":
                fields["spec"]["clusterQueue"] = self.key("ClusterQueue").name
            else:
                waits_for = [QUEUE_IN_USE]
        elif key.kind == "Workload":
            fields = {"spec": {"queueName": self.key("LocalQueue").name}}
        elif key.kind == "Widget":
            waits_for = self.random.sample((CLEANUP, BRIEF), self.random.randint(0, 2))
        elif key.kind == "Tenant":
            waits_for = [BRIEF] * self.chance(0.3)
        elif key.kind == "Namespace":
            waits_for = [EMPTYING]
        return new(key, fields, finalizers=waits_for, **metadata)

    def owner(self):
        """Some object that dependents may be linked to."""
        pick = self.random.choice
        policy = pick(self.policies)
        if policy == "releases":
            name = pick(RELEASES)
            key = Key(pick(("Secret", "Secret", "ConfigMap")), HOME, f"{name}.v{pick('12')}")
            return new(key, labels={"owner": "helm", "name": name})
        if policy == "tenants" or (policy == "labelled" and self.chance(0.5)):
            return self.body(Key("Tenant", "", pick(TENANTS)))
        return self.body(self.key("Widget"))

    def installed_kinds(self):
        custom = [kind for kind, shape in KINDS.items() if shape.custom]
        return custom if self.kueue else ["Tenant", "Widget", "Gadget"]


def sized(body, outcome):
    size = SIZES[outcome]
    metadata = {"annotations": {"size": str(size)}, "truth": {"where": outcome}}
    return merged(body, {"metadata": metadata, "spec": {"size": size}})


def reference_to(body, controller=True):
    identity = {"name": key_of(body).name, "uid": uid(body), "controller": controller}
    return {"apiVersion": body["apiVersion"], "kind": body["kind"], **identity}
