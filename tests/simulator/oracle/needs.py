"""Why an object is still needed, in one state of the cluster."""

from typing import NamedTuple

from tests.simulator.objects import (
    DEFINITIONS,
    Key,
    annotations,
    is_finished,
    key_in,
    key_of,
    labels,
    orphaning,
    quota_of,
    references,
    referent,
    terminating,
    uid,
)

_STAGES = {"Widget": 2, "Deployment": 3, "Pod": 3, "Namespace": 6}
_STAGES |= dict.fromkeys(("Secret", "ServiceAccount", "RoleBinding", "ClusterRole"), 5)


class Link(NamedTuple):
    owner: Key  # with no name, whatever has the labels
    labels: tuple = ()
    uid: str | None = ""  # None where the policy wants one and the object gives none

    def __str__(self):
        return f"{self.owner}{dict(self.labels) or ''}"

    def names(self, body):
        key = key_of(body)
        if self.owner.name:
            return key == self.owner
        inside = key.kind == self.owner.kind and self.owner.namespace in ("", key.namespace)
        return inside and dict(self.labels).items() <= labels(body).items()

    def candidates(self, objects):
        if self.owner.name:
            return [objects[self.owner]] if self.owner in objects else []
        return [b for key, b in objects.items() if key.kind == self.owner.kind and self.names(b)]


class Claim(NamedTuple):
    """One policy's hold on one object."""

    policy: dict
    entry: dict
    links: list
    enforced: bool


def seconds(duration):
    return float("inf") if duration == "never" else float(duration.removesuffix("s"))


def enforces(config, policy):
    return policy.get("mode", config["mode"]) == "enforce"


def claims_on(config, body):
    return [
        Claim(policy, entry, links, enforces(config, policy))
        for policy in config["policies"]
        for entry in policy["dependents"]
        if entry["kind"] == body["kind"]
        if not ("selector" in entry and labels(body).get("tier") == "fixed")
        if (links := _links(policy["owner"], body))
    ]


def links_of(claims):
    return {link for claim in claims for link in claim.links}


def _links(owner, body):
    own = labels(body)
    if owner == "ownerReferences":
        namespace = key_of(body).namespace
        return [
            Link(key_in(namespace, r["kind"], r["name"]), (), r["uid"]) for r in references(body)
        ]
    if owner == "gcd-labels":
        if "gcd/owner-name" not in own:
            return []
        kind = own["gcd/owner-kind"].partition(".")[0]
        return [Link(key_in(own["gcd/owner-namespace"], kind, own["gcd/owner-name"]))]
    if "anyOf" in owner:
        return [link for each in owner["anyOf"] for link in _links(each, body)]
    namespace = owner.get("namespace", "")
    if "matchLabels" in owner:
        wanted = {
            name: own.get(value["label"]) if isinstance(value, dict) else value
            for name, value in owner["matchLabels"].items()
        }
        linked = None not in wanted.values()
        return [Link(Key(owner["kind"], namespace, ""), tuple(wanted.items()))] * linked
    name = own.get(owner["name"]["label"])
    wanted_uid = annotations(body).get(owner["uid"]["annotation"]) if "uid" in owner else ""
    return [Link(key_in(namespace, owner["kind"], name), (), wanted_uid)] if name else []


def standing(claim, link, objects):
    """One of "present", "unclear" and "absent"."""
    if link.uid is None:
        return "unclear"
    found = link.candidates(objects)
    same = [body for body in found if link.uid in ("", uid(body))]
    if claim.policy.get("when") == "terminating":
        if any(not terminating(body) or orphaning(body) for body in same):
            return "present"
    elif same:
        return "present"
    if found and not same:
        default = "collect" if claim.policy["owner"] == "ownerReferences" else "hold"
        choice = claim.policy.get("onReplaced", default)
        return {"keep": "present", "hold": "unclear", "collect": "absent"}[choice]
    if not found and link.owner.kind in DEFINITIONS:
        definition = objects.get(DEFINITIONS[link.owner.kind])
        if definition is None or terminating(definition):
            return "unclear"
    return "absent"


def opts_out(body):
    return "gcd/keep" in labels(body) or not annotations(body).keys().isdisjoint(
        ("gcd/keep", "helm.sh/resource-policy")
    )


def controllers_of(body, objects):
    return [key_of(found) for r in references(body) if (found := referent(body, r, objects))]


def owned_by(body, claims, objects):
    """Each reason is worded so that it reads the same for as long as it lasts."""
    return {
        f"its owner {link} under {claim.policy['name']} is not known to be gone"
        for claim in claims
        for link in claim.links
        if standing(claim, link, objects) != "absent"
    } | {f"{key} controls it" for key in controllers_of(body, objects)}


def users_of(key, objects, *, pending_too=False):
    """Each user, with the objects through which it is one."""
    if key.kind == "ClusterRole":
        bindings = (item for item in objects.items() if item[0].kind == "RoleBinding")
        return [(binding,) for binding, body in bindings if body["roleRef"]["name"] == key.name]
    if key.kind == "RoleBinding":
        return [
            (*chain, binding)
            for binding, body in objects.items()
            if binding == key
            for subject in body["subjects"]
            for chain in users_of(
                Key("ServiceAccount", binding.namespace, subject["name"]), objects
            )
        ]
    return [(user,) for user, body in objects.items() if _uses(body, key, objects, pending_too)]


def _uses(body, key, objects, pending_too):
    if body["kind"] == "Workload":
        local = Key("LocalQueue", key_of(body).namespace, body["spec"]["queueName"])
        counts = quota_of(body) or (pending_too and not is_finished(body))
        if key.kind != "ClusterQueue":
            return key == local and counts
        feeds = local in objects and objects[local]["spec"]["clusterQueue"] == key.name
        return quota_of(body) == key.name or (pending_too and counts and feeds)
    if body["kind"] not in ("Pod", "Deployment") or key_of(body).namespace != key.namespace:
        return False
    spec = body.get("spec", {})
    spec = spec.get("template", {}).get("spec", spec)
    volumes = spec.get("volumes", ())
    if key.kind == "PersistentVolumeClaim":
        return {"persistentVolumeClaim": {"claimName": key.name}} in volumes
    if body.get("status", {}).get("phase") == "Succeeded":
        return False
    return (
        (key.kind == "ConfigMap" and {"configMap": {"name": key.name}} in volumes)
        or (key.kind == "Secret" and {"secret": {"secretName": key.name}} in volumes)
        or (key.kind == "ServiceAccount" and spec.get("serviceAccountName") == key.name)
    )


def waits_until_idle(body, claims):
    """Pending Workloads count too, until an eviction has begun."""
    gentle = any(claim.policy.get("queues", {}).get("drain") == "idle" for claim in claims)
    return gentle and body.get("spec", {}).get("stopPolicy") != "HoldAndDrain"


def used_by(body, claims, objects):
    key, pending_too = key_of(body), waits_until_idle(body, claims) and not terminating(body)
    reasons = {
        f"{' through '.join(map(str, chain))} uses it"
        for chain in users_of(key, objects, pending_too=pending_too)
    }
    if key.kind == "Namespace":
        emptied = all(claim.entry.get("contents") == "delete" for claim in claims)
        inside = [b for other, b in objects.items() if other.namespace == key.name]
        reasons |= {f"it holds {key_of(b)}" for b in inside if opts_out(b) or not emptied}
    return reasons


def children_of(body, objects):
    """What the built-in collector would delete after it."""
    return [b for b in objects.values() if any(r["uid"] == uid(body) for r in references(b))]


def stage_of(body, claims):
    orders = [claim.entry["order"] for claim in claims if "order" in claim.entry]
    return max(orders, default=_STAGES.get(body["kind"], 4))
