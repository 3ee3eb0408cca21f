"""Load balancers and their parts. They share the cluster's store, in which a uid is the name."""

from typing import NamedTuple

from tests.simulator.objects import Key, truth

BALANCER, TARGET_GROUP, SECURITY_GROUP = "LoadBalancer", "TargetGroup", "SecurityGroup"
PARTS = (TARGET_GROUP, SECURITY_GROUP)
BINDING, PARAMETERS = "TargetGroupBinding", "IngressClassParams"
USERS = ("Service", "Ingress", "Gateway", BINDING, PARAMETERS)
GROUP = "IngressGroup"

CLUSTER = "prod"
KEEP, SINCE, DELETE_AFTER = "gcd/keep", "gcd/orphaned-since", "gcd/delete-after"

_KINDS = {"lb": BALANCER, "tg": TARGET_GROUP, "sg": SECURITY_GROUP}


class Stack(NamedTuple):
    """What a controller makes a load balancer for."""

    sort: str
    namespace: str
    name: str

    def __repr__(self):
        return "/".join(filter(None, self))


def key_for(name):
    return Key(_KINDS[name[:2]], "", name)


def resources(state, *kinds):
    return [body for key, body in state.items() if key.kind in kinds]


def parts_of(balancer, state):
    return [state[key] for key in map(key_for, balancer["parts"]) if key in state]


def users_of(part, state):
    name = part["metadata"]["name"]
    return [each for each in resources(state, BALANCER) if name in each["parts"]]


def owners_of(stack, state):
    """An IngressGroup may have several."""
    return [body for body in resources(state, *USERS) if stack and truth(body).get("owns") == stack]
