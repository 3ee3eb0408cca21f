"""Why a load balancer or a part must stay, in one state of the cloud or of the cluster."""

from tests.simulator.balancers.bodies import (
    BALANCER,
    BINDING,
    KEEP,
    USERS,
    owners_of,
    parts_of,
    resources,
    users_of,
)
from tests.simulator.disks.bodies import name_of
from tests.simulator.objects import key_of, truth


def settings_of(config):
    return config["policies"][0]["loadBalancers"]


def in_the_cloud(body, state):
    found = {
        f"it is {truth(body)['foreign']}": truth(body)["foreign"],
        "it has the tag gcd/keep": KEEP in body["tags"],
        "it has deletion protection": body.get("protected"),
        "it is being made": body.get("state") == "provisioning",
        "it has a healthy target": any(each["healthy"] for each in family(body, state)),
        "a load balancer uses it": users_of(body, state),
    }
    return {why for why, holds in found.items() if holds}


def in_the_cluster(body, members, state):
    """`members` are it and its parts."""
    reasons = {f"{key_of(x)} owns it" for x in owners_of(truth(body).get("stack"), state)}
    for user in resources(state, *USERS):
        if truth(user).get("reaches") == name_of(body):
            reasons.add(f"{key_of(user)} has its DNS name")
        if user["kind"] == BINDING and any(_binds(user, each) for each in members):
            reasons.add(f"{key_of(user)} binds a target group of it")
    return reasons


def mentions(body, state):
    found = (x for x in resources(state, *USERS) if truth(x).get("mentions") == name_of(body))
    return {f"{key_of(each)} mentions its DNS name" for each in found}


def family(body, state):
    return [body, *parts_of(body, state)] if body["kind"] == BALANCER else [body]


def was_made_for(part, balancer):
    meant = truth(part)
    return meant.get("of") == balancer["title"] or meant.get("stack") == truth(balancer)["stack"]


def _binds(binding, part):
    return name_of(part) == truth(binding)["binds"] or part["title"] == truth(binding).get("names")
