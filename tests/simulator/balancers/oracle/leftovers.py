"""What gcd must still do in the calm. Where the manual leaves a doubt, nothing is demanded."""

from tests.simulator.balancers.bodies import BALANCER, DELETE_AFTER, PARTS, SINCE, resources
from tests.simulator.balancers.oracle import needs
from tests.simulator.disks.bodies import name_of
from tests.simulator.objects import truth
from tests.simulator.oracle.needs import enforces


def leftovers(config, state, oracle):
    if not enforces(config, config["policies"][0]) or "after" not in needs.settings_of(config):
        return []
    balancers, found = resources(state, BALANCER), []
    titles = [each["title"] for each in balancers]
    for body in balancers:
        name, reasons = name_of(body), _reasons(body, state)
        if titles.count(body["title"]) > 1 or truth(body)["foreign"]:
            continue
        if not reasons:
            found.append(f"load balancer {name} is still there")
        elif (name in oracle.tagged and SINCE in body["tags"]) or (
            name in oracle.warned and DELETE_AFTER in body["tags"]  # a copied one is left alone
        ):
            found.append(f"{name} still has a wait or a warning, though {min(reasons)}")
    for body in resources(state, *PARTS):
        # A part waits while another load balancer has the name of the one that it follows.
        name = name_of(body)
        if name in oracle.left and oracle.left[name] not in titles and not _reasons(body, state):
            found.append(f"{name} has outlived {oracle.left[name]}")
    return [("no-leak", text) for text in sorted(found)]


def _reasons(body, state):
    in_the_cluster = needs.in_the_cluster(body, needs.family(body, state), state)
    return needs.in_the_cloud(body, state) | in_the_cluster | needs.mentions(body, state)
