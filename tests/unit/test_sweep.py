"""`gcd sweep` against moto, with no API server. The tests share an account, and no cluster."""

import json
import re
import uuid
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from gcd.core.disks import tags
from gcd.core.disks.model import Disk
from gcd.repair.sweep import identities
from gcd.sandbox.aws import REGION
from tests.support.elb import shimmed
from tests.support.iam import OPERATORS
from tests.support.sweep import ACCOUNT, SweepShim, owned, run

POLICY = Path(__file__).parents[2] / "config/iam-policy-sweep.json"
CLUSTER_API = "sigs.k8s.io/cluster-api-provider-aws/cluster/"


@pytest.fixture(scope="module")
def account(shared_moto):
    shared_moto.reset()
    with pytest.MonkeyPatch.context() as patch, shimmed(shared_moto, patch, SweepShim) as shim:
        yield shim


@pytest.fixture
def aws(account, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    for earlier in (account.calls, account.rules, account.edits):
        earlier.clear()
    return account


@pytest.fixture
def name(unique):
    return unique("old")


def sweep(*args, **options):
    return run("sweep", "--region", REGION, "--requests-per-second", 1000, *args, **options)


def apply(name, *args, **options):
    yes = [] if options else ["--yes"]
    return sweep("--cluster-name", name, "--apply", "-o", "json", *yes, *args, **options)


def controllers(name, stack="shop/web"):
    return {"elbv2.k8s.aws/cluster": name, "ingress.k8s.aws/stack": stack}


def recorded(aws, name, uid, reclaim="Delete", made_here=False):
    """A disk as gcd leaves it in a cluster with that UID."""
    disk = aws.disk(owned(name))
    own = tags.record_tag(tags.Record(disk, "pv-uid", reclaim), uid)
    if made_here:
        own |= tags.made_here_tag(Disk(disk, "available", 0, 10, clusters=(name,)), uid)
    aws.tag(disk, own)
    return disk


def test_it_lists_by_cluster_with_costs_and_writes_nothing(aws, tmp_path):
    for live in ("live", "Mixed", "team_capi"):
        aws.make_cluster(live)
    aws.make_cluster("dead")
    aws.eks.delete_cluster(name="dead")
    disk, balancer = aws.disk(owned("dead"), 100), aws.aws.classic("shop/web", tags=owned("dead"))
    aws.ec2.terminate_instances(InstanceIds=[aws.instance(owned("dead"))])
    aws.instance(owned("kops.k8s.local"))
    aws.ec2.stop_instances(InstanceIds=[aws.instance({CLUSTER_API + "asleep": "owned"})])
    aws.instance({"eks:cluster-name": "LOUD"})
    node = aws.instance(owned("live"), disk=aws.disk(owned("alias")))
    aws.instance(disk=aws.disk(owned("k3s")), device="/dev/xvdaa")
    idle = aws.aws.classic("shop/idle", tags=owned("idle"))
    aws.aws.elb.register_instances_with_load_balancer(
        LoadBalancerName=idle.name, Instances=[{"InstanceId": node}]
    )
    aws.edits["DescribeInstanceHealth"] = lambda _, data: data.replace(b"InS", b"OutOfS")
    (failing,) = aws.aws.balancer("fails", controllers("failing"), own_group=False).target_groups
    aws.aws.register(failing, node)
    aws.health[failing] = "unhealthy"
    aws.aws.register(aws.aws.balancer("serves", controllers("serving")).target_groups[0])
    for each in ("live", "mixed", "capi", "kops.k8s.local", "no.nodes", "asleep", "loud"):
        aws.disk(owned(each))
    aws.disk({"KubernetesCluster": "[bold]x"})
    nameless = aws.disk({"CSIVolumeName": "pvc-1"})
    aws.edits["DescribeVolumes"] = lambda _, data: data.replace(b"[bold]", "\x9b[bold]".encode())

    found = sweep("-o", "yaml")
    document = YAML(typ="safe", pure=True).load(found.out)
    assert {each["name"]: each["state"] for each in document["clusters"]} == {
        "dead": "gone",
        "live": "exists",
        **dict.fromkeys(("kops.k8s.local", "asleep"), "has-instances"),
        **dict.fromkeys(("alias", "k3s", "serving", "idle", "failing"), "in-use"),
        **dict.fromkeys(("mixed", "loud", "capi", "no.nodes", "\x9b[bold]x"), "unproven"),
    }
    assert (document["account"], document["disksWithNoCluster"]) == (ACCOUNT, [nameless])
    items = [item for each in document["clusters"] for item in each["items"]]
    assert {x["name"]: x["monthlyCost"] for x in items if x["verdict"] == "collect"} == {
        disk: 8.0,
        balancer.name: 18.25,
        balancer.security_groups[0]: None,
    }
    assert "checking cluster dead" in found.err
    assert {call["IncludeManagedResources"] for call in aws.seen("DescribeInstances")} == {"true"}

    table = sweep()
    assert f"Account {ACCOUNT}" in table.out and "can't rule out" in table.out
    assert "1 disk, 1 load balancer, 1 security group, about 26.25 USD a month" in table.out
    assert re.search(r"kOps or Cluster API.*\n(  .*\n)*  kops.k8s.local: 1 disk", table.out)
    assert r"\x9b[bold]x" in table.out and "\x9b" not in table.out + table.err
    assert (table.status, aws.writes(), list(tmp_path.iterdir())) == (0, [], [])


def test_a_services_balancer_no_longer_blocks_the_teardown(aws, name):
    """kubernetes-sigs/cluster-api-provider-aws#773. Its interfaces outlast it for a while."""
    own = owned(name) | {CLUSTER_API + name: "owned"}
    api_server, bastions = aws.aws.classic("x/y", tags=own), aws.disk(own)
    left = aws.aws.classic("shop/web", tags=owned(name))
    aws.on("DeleteSecurityGroup", times=1, error=(400, "DependencyViolation"))
    before = aws.aws.everything()

    done = apply(name)
    assert done.status == 0, done.err
    assert before - aws.aws.everything() == {left.id, *left.security_groups}
    items = done.items(name)
    assert {items[x]["message"] for x in (api_server.name, bastions)} == {
        "it belongs to Cluster API"
    }
    assert len(aws.seen("DeleteSecurityGroup")) == 2 and bastions in aws.disks()


def test_it_takes_only_what_the_person_saw_of_the_named_cluster(aws, name):
    """SovereignCloudStack/k8s-cluster-api-provider#344 matched other clusters' balancers."""
    backend = aws.aws.security_group(
        f"k8s-traffic-{name}",
        {"elbv2.k8s.aws/cluster": name, "elbv2.k8s.aws/resource": "backend-sg"},
    )
    balancer = aws.aws.balancer(name, controllers(name), also=[backend])
    for other in (f"{name}-2", name.upper()):
        aws.aws.classic("shop/web", tags=owned(other))
        aws.disk(owned(other))
    protected = aws.aws.balancer(f"{name}-p", controllers(name, "shop/pay"))
    aws.aws.set_attribute(protected.id, "deletion_protection.enabled", "true")
    disk, regretted, attached = (aws.disk(owned(name)) for _ in range(3))
    aws.instance(disk=attached)
    for more in ({"gcd/keep": "true"}, owned("other"), {"k8s.io/etcd/main": "a"}):
        aws.disk(owned(name) | more)
    aws.disk({f"kubernetes.io/cluster/{name}": "shared"})
    before = set()

    def meanwhile():
        aws.disk(owned(name))
        aws.aws.classic("shop/late", tags=owned(name))
        aws.tag(regretted, {"gcd/keep": "true"})
        before.update(aws.disks(), aws.aws.everything())
        return "y\n"

    done = apply(name, answer=meanwhile)
    parts = {*balancer.target_groups, balancer.security_groups[0]}
    assert before - aws.disks() - aws.aws.everything() == {disk, balancer.id, *parts}
    asked = "Delete 2 disks, 1 load balancer, 1 target group, 1 security group of cluster"
    assert f"{asked} {name} in region {REGION} of account {ACCOUNT}?" in done.err
    items = done.items(name)
    assert (done.status, items[regretted]["resultMessage"]) == (1, "it has the tag gcd/keep")
    assert [items[disk]["snapshot"]] == aws.snapshots(disk)
    assert [call for call in aws.calls if not _is_allowed(call)] == []

    records = json.loads(run("history", "--policy", "sweep", "-o", "json").out)["items"]
    deleted = {x for x, item in items.items() if item.get("result") == "deleted"}
    assert {x["name"] for x in records if x["result"] == "done"} == deleted and len(deleted) == 4
    assert all(f"cluster {name} no longer exists" in x["message"] for x in records)


def test_nothing_goes_without_a_yes_or_in_another_account(aws, name):
    aws.disk(owned(name))
    refused = apply(name, answer=lambda: "")
    assert (refused.status, "nothing was deleted" in refused.err) == (1, True)
    astray = apply(name, "--account", "999999999999")
    assert (astray.status, f"are of account {ACCOUNT}" in astray.err) == (1, True)
    assert aws.writes() == []


def test_nothing_goes_while_eks_describes_a_cluster_that_its_list_lacks(aws, name):
    aws.disk(owned(name))
    aws.make_cluster(name)
    aws.edits["ListClusters"] = lambda *_: b'{"clusters": []}'
    aws.edits["DescribeCluster"] = lambda _, data: data.replace(b"ACTIVE", b"DELETING")
    done = apply(name)
    assert (done.status, aws.writes()) == (1, [])
    assert "EKS has this cluster, as DELETING" in done.err


@pytest.mark.parametrize(
    ("action", "error"),
    [
        ("DescribeCluster", (404, "")),  # not EKS's own answer
        ("DescribeCluster", (403, "AccessDeniedException")),
        ("DescribeInstances", (400, "InvalidPaginationToken")),
    ],
)
def test_an_error_or_a_partial_list_is_unknown(aws, name, action, error):
    aws.disk(owned(name))
    first_page = b"<Response><reservationSet/><nextToken>2</nextToken></Response>"
    if action == "DescribeInstances":
        aws.on(action, times=1)
        aws.edits[action] = lambda *_: first_page
    aws.on(action, error=error)
    done = apply(name)
    assert (done.status, done.out, aws.writes()) == (1, "", [])
    assert action in done.err and "is unknown" in done.err


@pytest.mark.parametrize("change", ["eks", "instance", "throttle"])
def test_a_cluster_that_may_be_back_stops_the_run(aws, name, change, monkeypatch):
    monkeypatch.setattr("gcd.engine.sources.cloud_calls.backoff", lambda *_, **__: 0)
    disks = {aws.disk(owned(name)), aws.disk(owned(name))}
    changes = {
        "eks": lambda _: aws.make_cluster(name),
        "instance": lambda _: aws.instance({"eks:cluster-name": name}),
        "throttle": lambda _: aws.on("DescribeCluster", error=(429, "TooManyRequestsException")),
    }
    aws.on("DeleteVolume", times=1, after=changes[change])
    done = apply(name)
    assert (done.status, len(disks & aws.disks()), len(aws.seen("DeleteVolume"))) == (1, 1, 1)
    assert ("is unknown" if change == "throttle" else "may exist again") in done.err
    assert sorted(item["result"] for item in done.items(name).values()) == ["deleted", "left"]
    assert ("trying again" in done.err) == (change == "throttle")


def test_gcds_records_count_only_where_they_are_tied_to_the_name(aws, name):
    dead, adopter = str(uuid.uuid4()), str(uuid.uuid4())
    made, alike = recorded(aws, name, dead, made_here=True), recorded(aws, name, dead)
    retained, adopted = recorded(aws, name, dead, "Retain"), recorded(aws, name, adopter)
    living = str(uuid.uuid4())
    needed = recorded(aws, name, living)
    aws.instance(owned("new"), disk=recorded(aws, "new", living))
    both = recorded(aws, name, dead, made_here=True)
    aws.tag(both, tags.record_tag(tags.Record(both, "pv-2", "Delete"), str(uuid.uuid4())))

    items = sweep("--cluster-name", name, "-o", "json").items(name)
    assert {disk for disk, item in items.items() if item["verdict"] == "collect"} == {made, alike}
    assert items[retained]["reclaimPolicy"] == "Retain"
    assert "--retained" in items[retained]["message"] and adopter in items[adopted]["message"]

    done = apply(name, "--retained", "--cluster-uid", adopter, "--cluster-uid", living)
    assert (done.status, items.keys() & aws.disks()) == (0, {both, needed})
    assert re.search(f"collect +Disk/{retained} .*RETAIN", done.err)


def test_a_copied_or_contested_tie_is_none():
    def disk(name, cluster, written_on=None):
        original = Disk(written_on or name, "available", 0, 1, clusters=(cluster,))
        own = tags.record_tag(tags.Record(original.id), "u") | tags.made_here_tag(original, "u")
        return Disk(name, "available", 0, 1, tags=own, clusters=(cluster,))

    assert identities.tied_to("a", [disk("vol-1", "a")]) == {"u"}
    assert identities.tied_to("a", [disk("vol-2", "a", written_on="vol-1")]) == set()
    assert identities.tied_to("a", [disk("vol-1", "a"), disk("vol-2", "b")]) == set()


def test_a_disk_outlasts_a_snapshot_that_never_ends(aws, name):
    disk = aws.disk(owned(name))
    aws.edits["DescribeSnapshots"] = lambda _, data: data.replace(b">completed<", b">pending<")
    done = apply(name, "--timeout", "1s")
    assert (done.status, "--timeout 1s" in done.err, disk in aws.disks()) == (1, True, True)


def test_each_run_takes_its_own_snapshot_and_a_later_one_expires_them(aws, name):
    disk = aws.disk(owned(name))
    aws.on("DeleteVolume", times=1, error=(403, "UnauthorizedOperation"))
    first = apply(name)
    assert (first.status, "AWS denies ec2:DeleteVolume" in first.err) == (1, True)
    (earlier,) = aws.snapshots(disk)

    (own,) = apply(name, "--keep-snapshots", "0").items(name).values()
    assert sorted(aws.snapshots(disk)) == sorted([own["snapshot"], earlier])
    assert "it is kept until" in apply(name).items(name)[earlier]["message"]
    aws.tag(own["snapshot"], {"gcd/keep": "true"})
    assert apply(name, "--keep-snapshots", "0").items(name)[earlier]["result"] == "deleted"
    assert aws.snapshots(disk) == [own["snapshot"]]
    assert [call for call in aws.calls if not _is_allowed(call)] == []


def test_a_second_run_finds_a_group_that_a_rule_held(aws, name):
    balancer = aws.aws.classic("shop/web", tags=owned(name))
    (group,), nodes = balancer.security_groups, aws.aws.security_group(f"{name}-nodes", {})
    rule = aws.aws.allow(nodes, UserIdGroupPairs=[{"GroupId": group}])
    first = sweep("--cluster-name", name, "--apply", "--yes")
    assert first.status == 1 and re.search(f"Left: SecurityGroup/.* a rule in {nodes}", first.out)
    assert "Deleted: 1 load balancer, about 18.25 USD a month" in first.out

    aws.ec2.revoke_security_group_ingress(GroupId=nodes, IpPermissions=[rule])
    assert apply(name).status == 0
    assert aws.aws.everything() & {group, nodes} == {nodes}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--apply"], "give --cluster-name"),
        (["--apply", "--cluster-name", ""], "is not a cluster's name"),
        (["--yes"], "goes with --apply"),
        (["--region", "eu-west-1.example"], "is not an AWS region"),
        (["--cluster-name", "a", "--cluster-uid", "x"], "is not the UID"),
        (["--keep-snapshots", "14"], "is not a duration"),
        (["--requests-per-second", "nan"], "must be above 0"),
    ],
)
def test_bad_flags_are_refused_before_any_call(aws, flags, cause):
    done = sweep(*flags)
    assert (done.status, cause in done.err, aws.calls) == (2, True, [])


def _is_allowed(call):
    """By the IAM policy's actions and conditions. Resources are not compared."""
    service = "elasticloadbalancing" if "elb" in call["service"] else call["service"]
    given = {v: call.get(k[:-3] + "Value") for k, v in call.items() if k.endswith(".Key")}
    context = {f"aws:RequestTag/{k}": v for k, v in given.items()} | {"aws:TagKeys": given}
    context |= {f"aws:ResourceTag/{k}": v for k, v in call.get("tags", {}).items()}
    return call["Action"] == "GetCallerIdentity" or any(
        any(fnmatchcase(f"{service}:{call['Action']}", action) for action in statement["Action"])
        and all(
            OPERATORS[operator](context.get(key), wanted)
            for operator, tests in statement.get("Condition", {}).items()
            for key, wanted in tests.items()
        )
        for statement in json.loads(POLICY.read_text())["Statement"]
    )
