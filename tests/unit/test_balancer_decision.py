"""What the pure core decides about a load balancer and its parts."""

import pytest
from msgspec.structs import replace

from gcd.core.balancers.tags import follows_tag
from gcd.core.index.owners import KindState
from gcd.core.model import kinds
from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.objects import format_time
from gcd.core.model.state import Approval, Pause, Trip
from gcd.sandbox import bodies
from tests.support import core
from tests.support.balancer_table import CLUSTER, DNS_NAME, HOUR, WEB, Table, part

GATEWAY = "gateway.networking.k8s.io"
ALL = ["web", "tg", "sg"]
GROUP = CLUSTER | {"ingress.k8s.aws/stack": "team"}


@pytest.fixture(autouse=True)
def controllers_kinds(monkeypatch):
    more = [
        Kind(GATEWAY, "v1", "Gateway", "gateways", namespaced=True),
        Kind("elbv2.k8s.aws", "v1", "TargetGroupBinding", "targetgroupbindings", namespaced=True),
        Kind("elbv2.k8s.aws", "v1", "IngressClassParams", "ingressclassparams", namespaced=False),
    ]
    known = core.CATALOG.kinds | {kind.id: kind for kind in more}
    monkeypatch.setattr(core, "CATALOG", Catalog(list(known.values())))


def service(name="web", **extra):
    return bodies.service(name, "shop", **extra)


def ingress(name="web", **extra):
    return bodies.resource("networking.k8s.io/v1", "Ingress", name, "shop", **extra)


def gateway(name="web", **extra):
    return bodies.resource(f"{GATEWAY}/v1", "Gateway", name, "shop", **extra)


def binding(**spec):
    return bodies.resource("elbv2.k8s.aws/v1", "TargetGroupBinding", "b", "other", spec=spec)


def test_it_waits_and_then_goes_before_its_target_groups_and_its_own_groups():
    table = Table()
    others = {
        "backend": CLUSTER | {"elbv2.k8s.aws/resource": "backend-sg"},
        "a-persons": {},
        "no-stack": CLUSTER,
        "other-stack": CLUSTER | {"service.k8s.aws/stack": "shop/other"},
        "other-cluster": WEB | {"elbv2.k8s.aws/cluster": "staging"},
        "shared": WEB | {"kubernetes.io/cluster/prod": "shared"},
    }
    table.parts |= {name: part("SecurityGroup", name, tags) for name, tags in others.items()}
    assert table.reason() == table.reason(HOUR - 1) == "grace"
    assert table.settle(2) == {} and table.deleted == ALL
    assert {name: each.tags for name, each in table.parts.items()} == others


@pytest.mark.parametrize(
    ("tags", "owner"),
    [
        (WEB, service),
        (CLUSTER | {"ingress.k8s.aws/stack": "shop/web"}, ingress),
        (CLUSTER | {"gateway.k8s.aws.alb/stack": "shop/web"}, gateway),
        (GROUP, lambda: ingress("a", annotations={"alb.ingress.kubernetes.io/group.name": "team"})),
        (GROUP, lambda: ingress("a", finalizers=["group.ingress.k8s.aws/team"])),
        (
            GROUP,
            lambda: bodies.resource(
                "elbv2.k8s.aws/v1", "IngressClassParams", "a", spec={"group": {"name": "team"}}
            ),
        ),
    ],
)
def test_an_owner_keeps_it_even_if_the_watch_has_not_shown_it(tags, owner):
    table = Table(tags)
    body = table.put(owner())
    assert table.reason(2 * HOUR) == "owner-present" and table.balancers["web"].tags == tags
    table.delete(body)
    assert table.reason() == "grace"
    body = table.put(owner(), watched=False)
    assert table.reason(2 * HOUR) == "owner-present" and not table.deleted


def test_a_service_with_another_uid_holds_the_old_one():
    table, name = Table(), "a" + "1" * 31
    del table.balancers["web"]
    table.add(
        name, {"kubernetes.io/cluster/prod": "owned", "kubernetes.io/service-name": "shop/web"}
    )
    table.put(service())
    assert table.settle(2 * HOUR) == {name: "owner-replaced"}
    same = service()
    same["metadata"]["uid"] = "11111111-1111-1111-1111-111111111112"
    table.put(same)
    assert table.settle() == {name: "owner-present"}


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"gcd/keep": "true"}, "opted-out"),
        ({"GCD/Keep": "yes"}, "opted-out"),
        ({"gcd/keep-until": format_time(core.START + 9 * HOUR)}, "opted-out"),
        ({"kubernetes.io/cluster/staging": "owned"}, "other-cluster"),
        ({"gcd/orphaned-proof": "v1 cluster=there of=0"}, "other-cluster"),
        ({"gcd/orphaned-proof": "v2 cluster=here of=0"}, "other-cluster"),
        ({"kubernetes.io/cluster/prod": "shared"}, "no-proof"),
        ({"service.k8s.aws/stack": "../web"}, "no-proof"),
        ({"service.k8s.aws/stack": ""}, "no-proof"),
        ({"elbv2.k8s.aws/cluster": "Prod"}, "owner-present"),
        ({"elbv2.k8s.aws/cluster": ""}, "owner-present"),
    ],
)
def test_a_tag_keeps_it_even_if_it_comes_at_the_last_moment(tags, reason):
    table = Table()
    table.settle()
    table.at_reread = lambda: table.tag("web", tags)
    table.settle(2 * HOUR)
    assert table.reason(2 * HOUR) == reason and not table.deleted


@pytest.mark.parametrize(
    ("state", "reason"), [("healthy", "balancer-serving"), ("protected", "balancer-protected")]
)
def test_a_healthy_target_or_protection_keeps_it_and_its_wait_starts_again(state, reason):
    table = Table()
    table.settle()
    table.at_reread = lambda: setattr(table, state, True)
    assert table.reason(2 * HOUR) == table.reason() == reason
    table.at_reread = lambda: setattr(table, state, False)
    table.at_reread()
    table.restart()
    assert table.reason(1) == table.reason(HOUR - 1) == "grace"
    assert table.settle(2) == {}


@pytest.mark.parametrize(
    "user",
    [
        lambda: service("other", status={"loadBalancer": {"ingress": [{"hostname": DNS_NAME}]}}),
        lambda: service("alias", spec={"externalName": f"dualstack.{DNS_NAME.upper()}."}),
        lambda: ingress("other", status={"loadBalancer": {"ingress": [{"hostname": DNS_NAME}]}}),
        lambda: ingress("dns", annotations={"external-dns.alpha.kubernetes.io/target": DNS_NAME}),
        lambda: gateway("other", status={"addresses": [{"value": DNS_NAME}]}),
        lambda: bodies.resource("example.com/v1", "Widget", "w", "a", spec={"to": [DNS_NAME]}),
        lambda: binding(targetGroupARN="arn:tg"),
        lambda: binding(targetGroupName="tg"),
    ],
)
def test_what_points_at_it_keeps_it(user):
    table = Table()
    body = table.put(user())
    assert table.reason() == table.reason(2 * HOUR) == "in-use"
    table.delete(body)
    assert table.reason() == "grace"
    assert table.settle(HOUR + 1) == {}


def test_a_binding_that_the_watch_has_not_shown_keeps_it():
    table = Table(after="0s")
    table.put(binding(targetGroupARN="arn:tg"), watched=False)
    assert table.reason() == "in-use"


def test_nothing_goes_while_anything_is_unknown_and_the_wait_is_kept():
    table = Table()
    table.settle()
    table.at_reread = lambda: "throttled"
    assert table.reason(2 * HOUR) == "balancer-unknown"
    table.at_reread = lambda: None
    for kind, reason in ((kinds.SERVICE, "owner-unknown"), (kinds.GATEWAY, "use-unknown")):
        table.unreadable = {kind}
        assert table.reason() == reason
    table.unreadable = set()
    table.index.set_kind(kinds.INGRESS, KindState("failing", table.now))
    assert table.reason() == "balancer-unknown"
    table.index.set_kind(kinds.INGRESS, KindState("ready", table.now))
    table.balancers["web"] = replace(table.balancers["web"], settled=False)
    assert table.reason() == "balancer-busy" and not table.deleted
    table.balancers["web"] = replace(table.balancers["web"], settled=True)
    assert table.settle() == {}


def test_a_namesake_holds_both():
    table = Table(after="0s")
    table.balancers["classic"] = replace(table.balancers["web"], uid="web@0", tags={}, clusters=())
    assert table.reason() == "no-proof" and table.verdicts["web"].outcome == "hold"


def test_without_after_it_is_only_reported_and_gets_no_tag():
    table = Table(after=None)
    assert table.reason() == table.reason(99 * HOUR) == "only-reported"
    assert table.balancers["web"].tags == WEB
    assert table.verdicts["web"].details["madeFor"] == "Service/shop/web"


def test_its_wait_outlasts_a_restart_but_not_an_owner_that_came_back():
    table = Table()
    table.settle()
    table.now += HOUR / 2
    table.restart()
    assert table.reason() == "grace" and table.settle(HOUR / 2 + 1) == {}

    table = Table()
    table.settle()
    body = table.put(service())
    assert table.reason(HOUR / 2) == "owner-present" and table.balancers["web"].tags == WEB
    table.delete(body)
    table.restart()
    assert table.reason(1) == table.reason(HOUR - 1) == "grace"


def test_a_wait_that_was_copied_or_backdated_does_not_count():
    table = Table()
    table.settle()
    table.add("copy", table.balancers["web"].tags)
    table.tag("web", {"gcd/orphaned-since": "2020-01-01T00:00:00Z"})
    table.now += 2 * HOUR
    table.restart()
    assert table.settle() == {"web": "grace", "copy": "grace"}


def test_a_warning_comes_first_outlasts_a_restart_and_ends_with_the_wait():
    table = Table(warn="1d")
    table.settle()
    assert table.reason(HOUR + 1) == "warned"
    promised = table.balancers["web"].tags["gcd/delete-after"]
    table.restart()
    assert table.reason(23 * HOUR) == "warned"
    assert table.balancers["web"].tags["gcd/delete-after"] == promised

    body = table.put(service())
    assert table.reason() == "owner-present" and table.balancers["web"].tags == WEB
    table.delete(body)
    table.settle()
    assert table.reason(2 * HOUR) == table.reason(23 * HOUR) == "warned"
    assert table.settle(2 * HOUR) == {} and table.deleted == ALL


def test_it_goes_only_in_a_window_but_its_wait_is_marked_at_any_time():
    table = Table(windows=[{"cron": "0 12 * * *", "for": "1h"}])  # it is 08:00
    assert table.reason() == "grace" and "gcd/orphaned-since" in table.balancers["web"].tags
    assert table.reason(2 * HOUR) == "outside-window"
    assert table.settle(2 * HOUR) == {} and table.deleted == ALL


def test_a_tripped_breaker_or_a_pause_stops_it_until_a_person_says_so():
    table = Table()
    table.settle()
    table.now += 2 * HOUR
    calm = table.world.controls
    table.world.controls = replace(calm, pause=Pause(table.now))
    assert table.reason() == "paused"
    table.world.controls = tripped = calm.changing("balancers", trip=Trip(table.now, "too many"))
    assert table.reason() == "breaker-tripped" and not table.deleted
    approval = Approval(table.now + 1, 1, table.now + HOUR)
    table.world.controls = tripped.changing("balancers", approvals=(approval,))
    assert table.settle(2) == {"tg": "behind-breaker", "sg": "earlier-stage"}
    table.world.controls = calm
    assert table.settle() == {} and table.deleted == ALL


def left_behind():
    """gcd has noted the parts, and died just after the load balancer went."""
    table = Table(after="0s")
    table.at_reread = lambda: "throttled"
    table.settle()
    del table.balancers["web"]
    table.at_reread = lambda: None
    table.restart()
    return table


def test_a_restart_finds_the_parts_that_are_left_and_no_others():
    table = left_behind()
    table.parts["unnoted"] = part("TargetGroup", "unnoted")
    table.parts["copy"] = part("TargetGroup", "copy", table.parts["tg"].tags)
    assert table.settle() == {} and table.deleted == ["tg", "sg"]

    table = left_behind()
    table.cluster = "there"
    table.restart()
    assert table.settle() == {} and not table.deleted


def test_a_part_stays_if_anything_takes_it_up():
    table = left_behind()
    table.put(service())
    assert table.settle() == {"tg": "owner-present", "sg": "owner-present"}

    table = left_behind()
    table.put(binding(targetGroupARN="arn:tg"))
    table.add("a-persons", {})
    assert table.settle() == {"tg": "in-use", "sg": "in-use"}

    table = left_behind()
    table.parts["tg"] = replace(table.parts["tg"], healthy=True)
    table.tag("sg", {"gcd/keep": "true"})
    assert table.settle() == {"tg": "balancer-serving", "sg": "opted-out"}


def test_two_of_one_stack_dont_fight_over_the_parts_that_they_share():
    table = Table(after="0s")
    table.add("front")
    assert table.settle() == {} and table.deleted == ["front", *ALL]


@pytest.mark.parametrize(
    ("tags", "owner"),
    [(WEB, service), (GROUP, lambda: ingress("a", finalizers=["group.ingress.k8s.aws/team"]))],
)
def test_an_owner_that_comes_and_goes_between_two_decisions_starts_the_wait_again(tags, owner):
    table = Table(tags)
    assert table.reason() == table.reason(HOUR - 10) == "grace"
    table.delete(table.put(owner()))
    assert table.reason() == table.reason(HOUR - 1) == "grace"
    assert table.settle(2) == {} and table.deleted == ALL


def test_a_part_with_an_old_note_waits_for_an_owner_that_was_back():
    table = Table()
    for name, each in table.parts.items():
        table.tag(name, follows_tag(each, table.cluster, "web"))
    del table.balancers["web"]
    table.delete(table.put(service()))
    assert table.settle(HOUR - 1) == {"tg": "grace", "sg": "grace"}
    assert table.settle(1) == {} and table.deleted == ["tg", "sg"]
