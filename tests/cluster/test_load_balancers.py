"""One daemon and one account, with each public report of a leaked or lost load balancer in it."""

import json
from types import SimpleNamespace

import pytest

from gcd.sandbox import bodies
from gcd.sandbox.aws import REGION
from gcd.sandbox.waiting import wait_until
from tests.support import iam
from tests.support.daemon import Gcd
from tests.support.elb import CONTROLLER, OIDC, OWNED, SECRET, policy, shimmed, stack
from tests.support.sweep import SweepShim, run

BINDINGS = ("elbv2.k8s.aws", "TargetGroupBinding")
GROUP_NAME = "alb.ingress.kubernetes.io/group.name"


def ingress(name, namespace, **extra):
    spec = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}
    return bodies.resource("networking.k8s.io/v1", "Ingress", name, namespace, spec=spec, **extra)


@pytest.fixture(scope="module")
def world(api, plane, shared_moto, unique, tmp_path_factory):
    """The daemon has started, and deleted what nothing holds."""
    shared_moto.reset()
    with pytest.MonkeyPatch.context() as patch, shimmed(shared_moto, patch, SweepShim) as shim:
        for name, value in (shared_moto.env | {"AWS_ENDPOINT_URL": shim.url}).items():
            patch.setenv(name, value)
        gcd = Gcd(tmp_path_factory.mktemp("balancers"), plane.kubeconfig, unique("gcd"))
        definition = api.get(bodies.crd(*BINDINGS)) or api.install_crd(*BINDINGS)
        try:
            w = SimpleNamespace(api=api, shim=shim, aws=shim.aws, gcd=gcd)
            w.ns = api.create(bodies.namespace(unique("shop")))["metadata"]["name"]
            set_the_scene(w)
            w.config = gcd.config(policy(after="0s"))
            w.daemon = gcd.start(w.config)
            wait_gone(w, {*w.left.ids, *w.classic.ids, w.blocked.id, *w.blocked.target_groups})
            yield w
        finally:
            gcd.close()
            api.delete(definition)
            api.wait_gone(definition)


def set_the_scene(w):
    api, aws, ns = w.api, w.aws, w.ns
    w.backend = aws.security_group(
        "k8s-traffic", CONTROLLER | {"elbv2.k8s.aws/resource": "backend-sg"}
    )
    w.left = aws.balancer("left", stack("ingress", f"{ns}/left"), target_groups=3, also=[w.backend])
    w.left.security_groups.remove(w.backend)
    aws.rule(w.left, 9, [OIDC, {"Type": "forward", "TargetGroupArn": w.left.target_groups[0]}])
    w.classic = aws.classic(f"{ns}/db")
    w.shim.interfaces.update(w.classic.security_groups)
    w.shim.on("DeleteSecurityGroup", before=lambda call: linger(w, call))

    def network(name, tags=None, **options):
        tags = tags or stack("service", f"{ns}/{name}")
        return aws.balancer(name, tags, "network", **{"own_group": False, **options})

    w.blocked = network("blocked", own_group=True)
    w.nodes = aws.security_group("nodes", OWNED)
    w.node_rule = aws.allow(w.nodes, UserIdGroupPairs=[{"GroupId": w.blocked.security_groups[0]}])
    w.bound = network("bound")
    spec = {"targetGroupARN": w.bound.target_groups[0]}
    w.binding = api.create(bodies.resource(f"{BINDINGS[0]}/v1", BINDINGS[1], "b", ns, spec=spec))

    w.member = api.create(ingress("moved", ns, annotations={GROUP_NAME: "team"}))
    w.before_the_move = aws.balancer("moved", stack("ingress", f"{ns}/moved"), target_groups=0)
    w.group = aws.balancer("team", stack("ingress", "team"), target_groups=0)

    gone = {"service.k8s.aws/stack": f"{ns}/gone"}
    w.elsewhere = [
        network(name, gone | {"elbv2.k8s.aws/cluster": name}, target_groups=0)
        for name in ("your-cluster-name", "prod-2")
    ]
    w.serving, w.protected = network("serving"), network("protected", target_groups=0)
    aws.register(w.serving.target_groups[0])
    aws.set_attribute(w.protected.id, "deletion_protection.enabled", "true")
    w.services = {name: api.create(bodies.service(name, ns)) for name in ("linked", "saved")}
    w.linked = network("linked", OWNED | {"kubernetes.io/service-name": f"{ns}/linked"})
    w.saved = aws.classic(f"{ns}/saved", w.services["saved"]["metadata"]["uid"])


def linger(w, call):
    """A network interface outlasts its load balancer, until the second try."""
    if sum(each["GroupId"] == call["GroupId"] for each in w.shim.seen(call["Action"])) > 1:
        w.shim.interfaces.discard(call["GroupId"])


def wait_gone(w, ids):
    """It looks at the shim's calls first, as moto is slow to ask."""
    wait_until(lambda: ids <= set(deletions(w)), what=f"the deletion of {ids}")
    wait_until(lambda: ids.isdisjoint(w.aws.everything()), what=f"{ids} to go")


def deletions(w):
    return [iam.target_of(call) for call in w.shim.calls if call["Action"].startswith("Delete")]


def written(w):
    return set(map(iam.target_of, w.shim.writes()))


def items(w, *args):
    """What a command prints. It runs in this process, which has parsed AWS's models already."""
    cluster = [] if args[0] == "sweep" else ["--kubeconfig", w.gcd.kubeconfig]
    done = run(*args, *cluster, "-c", w.config, "-o", "json")
    assert done.status == 0, done.err
    return json.loads(done.out)["clusters" if args[0] == "sweep" else "items"]


@pytest.fixture(scope="module")
def plan(world):
    return {item["name"]: item for item in items(world, "plan")}


def test_a_load_balancer_goes_then_its_target_groups_then_its_own_group(world):
    order = list(dict.fromkeys(each for each in deletions(world) if each in world.left.ids))
    assert (order[0], order[-1]) == (world.left.id, world.left.security_groups[0])


def test_one_that_would_block_the_networks_teardown_goes_with_its_group(world):
    """cluster-api-provider-aws#773. AWS refuses the group at first."""
    assert deletions(world).count(world.classic.security_groups[0]) == 2


def test_plan_says_why_each_stays_and_what_it_costs(world, plan):
    assert plan["serving"]["reason"] == "balancer-serving"
    assert plan["protected"]["reason"] == "balancer-protected"
    assert plan["serving"]["kind"] == "LoadBalancer" and "16.43" in str(plan["serving"])
    assert written(world).isdisjoint(world.serving.ids | world.protected.ids)


def test_another_clusters_name_is_never_taken_for_this_ones(world, plan):
    """aws-load-balancer-controller#2733, and k8s-cluster-api-provider#344."""
    for each in world.elsewhere:
        assert each.name not in plan and each.id not in written(world)


def test_a_binding_that_outlives_the_service_keeps_it_until_that_goes_too(world, plan):
    """aws-load-balancer-controller#3841."""
    assert plan["bound"]["reason"] == "in-use" and "TargetGroupBinding" in plan["bound"]["message"]
    assert written(world).isdisjoint(world.bound.ids)
    world.api.delete(world.binding)
    wait_gone(world, world.bound.ids)


def test_an_ingress_that_moved_into_a_group_keeps_both_until_it_goes(world):
    """aws-load-balancer-controller#2028."""
    both = world.before_the_move.ids | world.group.ids
    assert written(world).isdisjoint(both)
    world.api.delete(world.member)
    wait_gone(world, both)


def test_a_rule_in_the_nodes_group_is_named_and_no_shared_group_is_touched(world):
    """aws-load-balancer-controller#4207 and #4526."""
    advice = f"a rule in {world.nodes} names it"
    world.daemon.wait_for(lambda: advice in world.daemon.log(), "the advice", 60)
    world.aws.ec2.revoke_security_group_ingress(
        GroupId=world.nodes, IpPermissions=[world.node_rule]
    )
    assert written(world).isdisjoint({world.nodes, world.backend})


def test_one_behind_a_vpc_link_is_tried_again_and_its_parts_wait(world):
    """kubernetes#66959."""
    link = world.shim.on("DeleteLoadBalancer", times=1, error=(400, "ResourceInUse"))
    world.api.delete(world.services["linked"])
    wait_gone(world, world.linked.ids)
    tries = [each for each in deletions(world) if each in world.linked.ids]
    assert link.hits == 1 and tries == [world.linked.id] * 2 + world.linked.target_groups


def test_taking_its_tags_off_saves_it_even_at_the_last_moment(world):
    """kubernetes#60413."""
    name, keys = world.saved.name, [{"Key": key} for key in OWNED]

    def save(_):
        world.aws.elb.remove_tags(LoadBalancerNames=[name], Tags=keys)

    def results():
        return {x["result"] for x in items(world, "history") if x["name"] == name} - {"pending"}

    noted = world.shim.on("CreateTags", times=1, after=save)  # the last write before the deletion
    world.api.delete(world.services["saved"])
    wait_until(lambda: noted.hits, what="the note on its group")
    assert wait_until(results, what="the end of its deletion") == {"refused"}
    assert world.saved.ids.isdisjoint(deletions(world))


def test_the_iam_policy_allows_each_call_and_no_deletion_without_gcds_tags(world):
    calls = list(world.shim.calls)
    assert iam.denied_for_balancers(calls) == []
    unmarked = [call | {"tags": OWNED} for call in calls if call["Action"].startswith("Delete")]
    assert len(iam.denied_for_balancers(unmarked)) == len(unmarked) > 0


def test_restore_makes_it_again_from_a_journal_with_no_secret(world):
    (item,) = items(world, "restore", "LoadBalancer/left")
    assert item["result"] == "restored" and "the DNS name is new" in item["message"]
    assert world.aws.tags(world.aws.modern()["left"])["gcd/keep"] == "true"
    assert {f"left-{n}" for n in range(3)} <= world.aws.target_groups().keys()
    records = str(items(world, "history", "--objects"))
    assert "https://id.example" in records and SECRET not in records + world.daemon.log()


def test_a_swept_one_comes_back_and_the_next_sweep_keeps_it(world):
    aws, tags = world.aws, stack("ingress", "shop/web") | {"elbv2.k8s.aws/cluster": "deleted"}
    old = aws.balancer("swept", tags)
    sweep = "sweep", "--region", REGION, "--cluster-name", "deleted", "--requests-per-second", 1000
    items(world, *sweep, "--apply", "--yes")
    left = aws.everything()
    assert old.ids.isdisjoint(left)

    (item,) = items(world, "restore", "LoadBalancer/swept")
    assert item["result"] == "restored" and f"{old.dns_name} is lost" in item["message"]
    (listener,) = aws.elbv2.describe_listeners(LoadBalancerArn=aws.modern()["swept"])["Listeners"]
    assert listener["DefaultActions"][0]["TargetGroupArn"] == aws.target_groups()["swept-0"]
    assert [aws.tags(each)["gcd/keep"] for each in aws.everything() - left] == ["true"] * 3
    (cluster,) = items(world, *sweep)
    assert [item["message"] for item in cluster["items"]] == ["it has the tag gcd/keep"]
