"""Which policies cover an object, and who owns it, in one state of the cluster."""

from typing import NamedTuple

from tests.simulator.objects import (
    DEFINITIONS,
    WEBHOOKS,
    Key,
    annotations,
    by_identity,
    key_in,
    key_of,
    labels,
    orphaning,
    references,
    referent,
    terminating,
    truth,
    uid,
)

COPIED = "its marks are a copy"
UNFILTERED = "its `where` fails"

_STAGES = {WEBHOOKS: 1, "Widget": 2, "Deployment": 3, "Pod": 3, "Namespace": 6}
_STAGES |= dict.fromkeys(("Gadget", "Tenant"), 2)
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
    doubt: str  # why its links can't be trusted, or nothing


def seconds(duration):
    return float("inf") if duration == "never" else float(duration.removesuffix("s"))


def enforces(config, policy):
    return policy.get("mode", config["mode"]) == "enforce"


@by_identity
def claims_on(config, body):
    return [
        Claim(policy, entry, links, enforces(config, policy), _doubt(policy, entry, body))
        for policy in config["policies"]
        for entry in policy["dependents"]
        if entry["kind"] == body["kind"]
        if not ("selector" in entry and labels(body).get("tier") == "fixed")
        if not ("where" in entry and truth(body).get("where") == "false")
        if (links := _links(policy["owner"], body))
    ]


def _doubt(policy, entry, body):
    if "writtenBy" in policy and truth(body).get("copied"):
        return COPIED
    return UNFILTERED if "where" in entry and truth(body).get("where") == "fails" else ""


def links_of(claims):
    return {link for claim in claims for link in claim.links}


def terms(claims):
    return [(claim.policy["name"], claim.links, claim.doubt) for claim in claims]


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
        if choice != "collect":
            return "present" if choice == "keep" else "unclear"
    if not found and link.owner.kind in DEFINITIONS:
        definition = objects.get(DEFINITIONS[link.owner.kind])
        if definition is None or terminating(definition):
            return "unclear"
    return "unclear" if claim.doubt else "absent"


def opts_out(body):
    return "gcd/keep" in labels(body) or not annotations(body).keys().isdisjoint(
        ("gcd/keep", "helm.sh/resource-policy")
    )


def controllers_of(body, objects):
    controlling = (each for each in references(body) if each["controller"])
    return [key_of(found) for each in controlling if (found := referent(body, each, objects))]


def owned_by(body, claims, objects):
    """Each reason is worded so that it reads the same for as long as it lasts."""
    return {
        claim.doubt or f"its owner {link} under {claim.policy['name']} is not known to be gone"
        for claim in claims
        for link in claim.links
        if standing(claim, link, objects) != "absent"
    } | {f"{key} controls it" for key in controllers_of(body, objects)}


def stage_of(body, claims):
    orders = [claim.entry["order"] for claim in claims if "order" in claim.entry]
    return max(orders, default=_STAGES.get(body["kind"], 4))
