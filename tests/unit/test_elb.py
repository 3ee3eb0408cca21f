"""The AWS adapter for load balancers, against moto behind a shim."""

import asyncio
import threading

import msgspec
import pytest

from gcd.cloud.aws import elb_shapes
from gcd.cloud.aws.elb import Elb
from gcd.cloud.aws.elb_tags import meaning
from gcd.core.balancers.model import Part
from gcd.policy.balancers import LoadBalancers
from gcd.ports.cloud import CloudError
from tests.support.elb import CONTROLLER, OIDC, OWNED, SECRET, shimmed, stack
from tests.support.stand_ins import pages

V1 = OWNED | {"kubernetes.io/namespace": "shop", "kubernetes.io/ingress-name": "web"}
AUTO = {"eks:eks-cluster-name": "prod"}
WEB = stack("ingress", "shop/web")


@pytest.fixture
def shim(moto, monkeypatch):
    with shimmed(moto, monkeypatch) as running:
        yield running


@pytest.fixture
def run():
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture
def cloud(shim):
    return Elb(LoadBalancers.model_validate({"clusterName": "prod"}))


@pytest.mark.parametrize(
    ("tags", "owner"),
    [
        (OWNED | {"kubernetes.io/service-name": "shop/web"}, "Service/shop/web"),
        ({"KubernetesCluster": "prod", "kubernetes.io/service-name": "a/b"}, "Service/a/b"),
        (stack("service", "shop/web"), "Service/shop/web"),
        (stack("ingress", "shop/web.v2"), "Ingress/shop/web.v2"),
        (stack("ingress", "my-team.public"), "IngressGroup/my-team.public"),
        (CONTROLLER | {"gateway.k8s.aws.alb/stack": "shop/web"}, "Gateway/shop/web"),
        (CONTROLLER | {"gateway.k8s.aws.nlb/stack": "shop/web"}, "Gateway/shop/web"),
        (AUTO | {"service.eks.amazonaws.com/stack": "shop/web"}, "Service/shop/web"),
        (AUTO | {"ingress.eks.amazonaws.com/stack": "team"}, "IngressGroup/team"),
        (AUTO | {"gateway.eks.amazonaws.com.alb/stack": "shop/web"}, "Gateway/shop/web"),
        (AUTO | {"gateway.eks.amazonaws.com.nlb/stack": "shop/web"}, "Gateway/shop/web"),
        (V1, "Ingress/shop/web"),
        (V1 | {"kubernetes.io/service-name": "backend"}, "Ingress/shop/web"),
        ({"ingress.k8s.aws/cluster": "prod", "ingress.k8s.aws/stack": "a/b"}, "Ingress/a/b"),
        (V1 | WEB, "Ingress/shop/web"),
        (V1 | stack("ingress", "shop/other"), "None"),
        (WEB | stack("service", "shop/web"), "None"),
        (WEB | {"kubernetes.io/service-name": "?"}, "None"),
        (stack("service", "web"), "None"),
        (OWNED, "None"),
    ],
)
def test_each_controllers_tags(tags, owner):
    found = meaning(tags)
    assert (found["clusters"], found["shared"], str(found["stack"])) == (("prod",), False, owner)


def test_text_that_cant_be_a_name_names_no_owner():
    odd = ["", "/", "a/", "/b", "a/b/c", "../b", "a/..", "A/b", "a/b c", "a/b\n", "a/b?watch=1"]
    odd += ["a/b,c=d", "a.b/c", "é/b", "a/\x1b[2J", "x" * 64, "x" * 64 + "/b", "a/" + "x" * 254]
    for key in ("service", "ingress"):
        assert [text for text in odd if meaning(stack(key, text))["stack"]] == []


def test_what_is_shared_or_has_another_cluster_says_so():
    for tag in (
        {"kubernetes.io/cluster/prod": "shared"},
        {"elbv2.k8s.aws/resource": "backend-sg"},
        {"aws:eks:cluster-name": "prod"},
        {"aws:cloudformation:stack-name": "network"},
    ):
        assert meaning(WEB | tag)["shared"], tag
    assert meaning(WEB | {"kubernetes.io/cluster/old": "owned"})["clusters"] == ("old", "prod")


def test_a_target_counts_unless_it_is_surely_out_of_service():
    def serves(state, type="ip", reason="Target.Timeout"):
        group = Part(kind="TargetGroup", name="a", uid="a", settings={"TargetType": type})
        target = {"TargetHealth": {"State": state, "Reason": reason}}
        return elb_shapes.may_serve(group, [target] * bool(state))

    assert all(map(serves, ("healthy", "initial", "unavailable", "a-new-state")))
    assert not any(map(serves, ("unhealthy", "unhealthy.draining", "unused", "draining", None)))
    assert serves("unhealthy", "lambda") and serves("unused", "alb") and not serves(None, "lambda")
    assert serves("unhealthy", reason="Target.ResponseCodeMismatch")  # AWS fails open

    def classic(state, reason):
        return elb_shapes.classic_may_serve([{"State": state, "ReasonCode": reason}])

    assert classic("InService", "N/A") and classic("Unknown", "") and classic("OutOfService", "ELB")
    assert not classic("OutOfService", "Instance")


def test_lists_are_whole_past_the_limit_of_20_and_a_deletion_meanwhile(shim, cloud, run):
    aws = shim.aws
    classic = aws.classic("shop/db", "01234567-89ab-cdef-0123-456789abcdef")
    made = [aws.balancer(f"web-{n}", WEB, target_groups=0, own_group=False) for n in range(22)]
    groups = [aws.target_group(f"g-{n}", {"noted" if n > 19 else "x": "1"}) for n in range(22)]
    groups.append(aws.security_group("noted", {"noted": "1"}))

    def delete_one(call):
        if made[3].id in call.values():
            aws.elbv2.delete_load_balancer(LoadBalancerArn=made[3].id)

    shim.on("DescribeTags", times=2, before=delete_one)
    found = {each.name: each for each in run(pages(cloud.list_balancers))}
    assert found.keys() == {each.name for each in (classic, *made)} - {"web-3"}
    assert {str(each.stack) for each in found.values()} == {"Service/shop/db", "Ingress/shop/web"}
    assert found[classic.name].owner_uid == "0123456789abcdef0123456789abcde"
    assert [cloud.monthly_cost(found[name]) for name in (classic.name, "web-0")] == [18.25, 16.43]
    assert [part.uid for part in run(pages(cloud.list_parts, "noted"))] == groups[20:]


def test_a_read_has_the_details_and_makes_its_calls_together(shim, cloud, run):
    aws = shim.aws
    shared = aws.security_group(
        "k8s-traffic", CONTROLLER | {"elbv2.k8s.aws/resource": "backend-sg"}
    )
    made = aws.balancer("web", WEB, target_groups=5, also=[shared])
    aws.rule(made, 9, [OIDC, {"Type": "forward", "TargetGroupArn": made.target_groups[0]}])
    all_asked = threading.Barrier(5, timeout=20)
    shim.on("DescribeTargetHealth", times=5, before=lambda _: all_asked.wait())

    (found,) = run(cloud.read_balancers("web"))
    details = found.details
    assert (found.uid, found.dns_name, found.settled) == (made.id, made.dns_name, True)
    assert (details.healthy, details.protected) == (False, False)
    assert {part.uid for part in details.parts} == {*made.target_groups, *made.security_groups}
    assert [part.uid for part in details.parts if part.shared or not part.stack] == [shared]
    stored = msgspec.json.encode(found).decode()
    assert SECRET in str(aws.elbv2.describe_rules(ListenerArn=made.listener))
    assert "https://id.example" in stored and SECRET not in stored

    aws.register(made.target_groups[4])
    aws.set_attribute(made.id, "deletion_protection.enabled", "true")
    details = run(cloud.read_balancers("web"))[0].details
    assert (details.healthy, details.protected) == (True, True)
    with pytest.raises(CloudError, match="OperationNotPermitted") as refused:
        run(cloud.delete(found))
    assert refused.value.cause == "rejected"
    assert run(cloud.read_balancers("other")) == []

    bare = aws.balancer("bare", WEB, "network", target_groups=0, own_group=False)
    assert run(cloud.read_balancers(bare.name))[0].details.parts == ()


def test_no_failed_call_passes_for_an_absence_or_for_no_targets(shim, cloud, run):
    shim.aws.balancer("web", WEB)
    (part, *_) = run(cloud.read_balancers("web"))[0].details.parts
    reads = ("LoadBalancers", "Tags", "TargetGroups", "TargetHealth", "LoadBalancerAttributes")
    for action in (f"Describe{name}" for name in (*reads, "SecurityGroups", "Listeners")):
        shim.rules.clear()
        shim.on(action, error=(503, "Unavailable"))
        with pytest.raises(CloudError, match=f"(elasticloadbalancing|ec2):{action} failed"):
            run(cloud.read_balancers("web"))
    shim.rules.clear()
    shim.on("DescribeTargetGroups", times=1, error=(200, "NotAnAnswer"))
    with pytest.raises(CloudError, match="DescribeTargetGroups"):
        run(cloud.read_part(part))
    shim.on("DescribeTargetHealth", times=1, error=(400, "Throttling"))
    assert run(cloud.read_part(part)) == part
    shim.on("DescribeLoadBalancers", error=(400, "DependencyThrottle"))
    with pytest.raises(CloudError) as refused:
        run(cloud.list_balancers(""))
    assert refused.value.cause == "throttled"


def test_tags_go_on_and_come_off_and_things_go_in_order(shim, cloud, run):
    aws = shim.aws
    made, classic = aws.balancer("web", WEB), aws.classic("shop/db")
    (web,), (old,) = (run(cloud.read_balancers(each.name)) for each in (made, classic))
    target_group, group = web.details.parts
    assert old.details.parts[0].made_for == classic.name
    for each, key in ((web, made.id), (old, old.name), *((x, x.uid) for x in web.details.parts)):
        run(cloud.tag(each, {"gcd/a": "1", "gcd/b": "2"}))
        run(cloud.tag(each, {"gcd/a": "", "gcd/b": "3"}))
        assert aws.tags(key) == each.tags | {"gcd/b": "3"}

    def refusal(resource):
        with pytest.raises(CloudError) as refused:
            run(cloud.delete(resource))
        return refused.value

    assert refusal(target_group).cause == refusal(group).cause == "busy"
    for each in (web, target_group, group):
        run(cloud.delete(each))
    assert [run(cloud.read_part(each)) for each in web.details.parts] == [None, None]

    run(cloud.delete(old))
    assert refusal(old).cause == "missing"
    listener = {"Protocol": "TCP", "LoadBalancerPort": 80, "InstancePort": 80}
    aws.elb.create_load_balancer(LoadBalancerName=old.name, Listeners=[listener])
    assert refusal(old).cause == "rejected"
    assert old.name in aws.everything()
