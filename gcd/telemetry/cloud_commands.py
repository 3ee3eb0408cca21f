"""The command that keeps a disk or a load balancer for a while, in its own cloud's CLI."""

from gcd.core.balancers.model import BALANCER
from gcd.core.disks.model import DISK
from gcd.core.facts import World
from gcd.core.model import keys
from gcd.core.model.objects import format_time
from gcd.core.model.verdict import Verdict
from gcd.telemetry.notices import Command


def keep_in_cloud(verdict: Verdict, until: float, world: World) -> Command:
    """Empty for anything else, and where gcd doesn't know enough to name it."""
    day = format_time(until)[:10]
    if verdict.subject.kind == DISK:
        return _keep_disk(verdict, day, world)
    return _keep_balancer(verdict, day, world) if verdict.subject.kind == BALANCER else ()


def _keep_disk(verdict: Verdict, day: str, world: World) -> Command:
    policy = world.rules.policies.get(verdict.policy)
    if policy is None or (volumes := policy.volumes) is None:
        return ()
    name, _, place = verdict.subject.name.partition("@")
    tag = f"{keys.KEEP_UNTIL.replace('/', '-')}={day}"  # only AWS takes a slash in a key
    if volumes.provider == "gce":
        scope = "--region" if place[-1:].isdigit() else "--zone"
        where = ("--project", volumes.project or "", scope, place)
        return "gcloud", "compute", "disks", "add-labels", name, *where, "--labels", tag
    if volumes.provider == "azure":
        group = f"/subscriptions/{volumes.subscription}/resourceGroups/{place}"
        disk = ("--resource-id", f"{group}/providers/Microsoft.Compute/disks/{name}")
        return "az", "tag", "update", *disk, "--operation", "Merge", "--tags", tag
    inventory = world.inventories.get(policy.name)
    region = volumes.region or (inventory.site.region if inventory else "")
    return _aws("ec2", "create-tags", region, "--resources", name, day)


def _keep_balancer(verdict: Verdict, day: str, world: World) -> Command:
    inventory = world.balancers.get(verdict.policy)
    named = inventory.named(verdict.subject.name) if inventory else []
    if inventory is None or len(named) != 1:
        return ()
    balancer, region = named[0], inventory.region
    if balancer.type == "classic":
        return _aws("elb", "add-tags", region, "--load-balancer-names", balancer.name, day)
    return _aws("elbv2", "add-tags", region, "--resource-arns", balancer.uid, day)


def _aws(service: str, verb: str, region: str, flag: str, resource: str, day: str) -> Command:
    tag = f"Key={keys.KEEP_UNTIL},Value={day}"
    return (
        ("aws", service, verb, "--region", region, flag, resource, "--tags", tag) if region else ()
    )
