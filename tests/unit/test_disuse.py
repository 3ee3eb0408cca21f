"""The `unused` cause."""

import pytest

from gcd.core.index.owners import KindState
from gcd.core.model.catalog import Catalog
from gcd.core.model.objects import parse_time
from gcd.core.model.state import Pause, State
from gcd.sandbox import bodies
from tests.support.core import CATALOG, START
from tests.support.timed import DAY, TimedTable

SINCE = "gcd/unused-since"


def policy(kind="ConfigMap", unused=None, **more):
    entry = kind if isinstance(kind, dict) else {"kind": kind}
    unused = {"after": "30d", **(unused or {})}
    return {"name": "stale", "objects": [entry], "unused": unused, "grace": "0s", **more}


def settings(**extra):
    return bodies.config_map("settings", "shop", **extra)


USERS = {
    "mount": lambda: bodies.pod("user", "shop", spec=bodies.pod_spec(config_maps=["settings"])),
    "mention": lambda: bodies.resource(
        "example.com/v1", "Widget", "w", "shop", spec={"from": "settings"}
    ),
    "from afar": lambda: bodies.resource(
        "example.com/v1", "Tenant", "t", spec={"from": "settings"}
    ),
}


def test_it_counts_from_when_gcd_first_saw_no_user_and_across_a_restart():
    table = TimedTable(policy())
    old = table.create(settings(), age=999 * DAY)
    user = table.create(USERS["mount"]())
    assert table.reasons(99 * DAY) == {"settings": "still-used"}
    assert table.writes == []
    table.delete(user)
    left_at = table.now
    assert table.reasons() == {"settings": "not-due"}
    assert left_at <= parse_time(table.annotations(old)[SINCE]) <= left_at + 1
    table.after(20 * DAY)
    table.restart()
    assert table.reasons() == table.reasons(10 * DAY - 1) == {"settings": "not-due"}
    table.after(2)
    assert "settings" in table.deleted


@pytest.mark.parametrize(("days_away", "goes"), [(7, True), (8, False)])
def test_a_long_time_with_no_gcd_enforcing_starts_it_again(days_away, goes):
    table = TimedTable(policy())
    table.create(settings())
    table.settle()
    for _ in range(28):
        table.after(DAY + 1)
    assert len(table.writes) == 10  # the stamp, and its renewal every third day
    table.now += (days_away - 1) * DAY
    table.restart()
    table.settle()
    assert bool(table.deleted) == goes


def test_another_instances_stamp_is_left_alone_and_needs_no_verdict():
    table = TimedTable(policy())
    old = table.create(settings())
    table.settle()
    theirs = table.annotations(old)
    table.restart(policy("Secret"), instance={"name": "other"})
    assert table.reasons() == {}
    table.restart(policy(), instance={"name": "other"})
    assert table.reasons() == {"settings": "not-due"}
    assert table.annotations(old) == theirs


def test_taking_the_stamp_off_starts_it_again():
    table = TimedTable(policy())
    old = table.create(settings())
    table.settle()
    table.after(29 * DAY)
    table.annotate(old, {SINCE: None})
    assert table.reasons() == table.reasons(29 * DAY) == {"settings": "not-due"}


def test_no_other_policy_runs_the_clock_for_one_that_keeps_it():
    table = TimedTable(policy(), policy(name="look", mode="report", despite=["gitops"]))
    old = table.create(settings(annotations={"meta.helm.sh/release-name": "shop"}))
    table.settle()
    table.after(40 * DAY)
    table.annotate(old, {"meta.helm.sh/release-name": None})
    assert table.reasons() == table.reasons(29 * DAY) == {"settings": "not-due"}


def test_a_child_is_a_use():
    table = TimedTable(policy())
    child = table.create(bodies.deployment("web", "shop", owners=[table.create(settings())]))
    table.settle()
    assert table.reasons(40 * DAY) == {"settings": "still-used"}
    owners = child["metadata"]["ownerReferences"]
    table.delete(child)
    table.settle()
    table.after(29 * DAY)
    table.delete(table.create(bodies.deployment("web", "shop", owners=owners)))
    assert table.reasons() == table.reasons(29 * DAY) == {"settings": "not-due"}


@pytest.mark.parametrize("if_served", [False, True])
def test_a_user_kind_that_is_not_served_may_be_a_slip(if_served):
    use = {"user": "Tennant", "kind": "ConfigMap", "name": "spec.a", "ifServed": if_served}
    table = TimedTable(policy(uses=[use]))
    table.create(settings())
    table.settle()
    assert table.reasons(31 * DAY) == ({} if if_served else {"settings": "use-unknown"})


@pytest.mark.parametrize("paused", [False, True])
@pytest.mark.parametrize("judged_meanwhile", [False, True])
@pytest.mark.parametrize("user", USERS.values(), ids=USERS)
def test_a_use_of_one_second_starts_it_again(user, judged_meanwhile, paused):
    table = TimedTable(policy())
    old = table.create(settings())
    table.settle()
    table.after(29 * DAY)
    table.world.controls = State(pause=Pause(table.now) if paused else None)
    brief = table.create(user())
    if judged_meanwhile:
        table.settle()
        assert not table.annotations(old)
    table.now += 1
    table.delete(brief)
    table.settle()
    table.world.controls = State()
    table.settle()
    table.restart()
    assert table.reasons() == table.reasons(30 * DAY - 5) == {"settings": "not-due"}
    table.after(10)
    assert "settings" in table.deleted


def test_a_stamp_counts_for_nothing_on_a_copy_or_after_a_time_uncovered():
    table = TimedTable(policy({"kind": "ConfigMap", "selector": "!exempt"}))
    old = table.create(settings())
    table.settle()
    stamps = table.annotations(old)
    table.patch(old, {"metadata": {"labels": {"exempt": "yes"}}})
    table.after(40 * DAY)
    assert not table.annotations(old)
    table.patch(old, {"metadata": {"labels": None, "annotations": stamps}})
    table.create(bodies.config_map("copy", "shop", annotations=stamps))
    assert table.reasons() == {"settings": "not-due", "copy": "not-due"}
    table.restart()
    assert table.reasons() == table.reasons(29 * DAY) == {"settings": "not-due", "copy": "not-due"}


def test_any_kind_that_cannot_be_read_holds_it_unless_it_is_ignored():
    for use, reasons in (({}, {"settings": "use-unknown"}), ({"ignore": ["Widget"]}, {})):
        table = TimedTable(policy(), use=use)
        table.create(settings())
        table.settle()
        table.index.set_kind("Widget.example.com", KindState("failing", error="webhook down"))
        assert table.reasons(31 * DAY) == reasons
        table.index.set_kind("Widget.example.com", KindState("ready", table.now))
        table.settle()
        assert "settings" in table.deleted


@pytest.mark.parametrize(("group", "goes"), [("example.org", False), ("metrics.k8s.io", True)])
def test_a_group_that_discovery_fails_for_may_hide_a_user(group, goes):
    table = TimedTable(policy())
    table.create(settings())
    table.settle()
    table.world.rules.update(Catalog(CATALOG.kinds.values(), [group]))
    table.after(31 * DAY)
    assert bool(table.deleted) == goes


def test_a_user_that_only_the_server_has_keeps_it():
    table = TimedTable(policy())
    table.create(settings())
    table.settle()
    table.put(USERS["mount"](), watched=False)
    assert table.reasons(31 * DAY) == {"settings": "still-used"}


@pytest.mark.parametrize("journal", [{}, {"keyFile": "key"}])
def test_a_secret_goes_only_if_it_could_be_restored(journal):
    table = TimedTable(policy("Secret"), journal=journal)
    table.create(bodies.secret("password", "shop"))
    table.settle()
    assert table.reasons(31 * DAY) == ({} if journal else {"password": "not-restorable"})


@pytest.mark.parametrize(
    ("scaled_down", "spec", "going"),
    [
        (False, {"replicas": 1}, []),
        (True, {"replicas": 1}, [1, 2]),
        (True, {"replicas": 1, "ordinals": {"start": 1}}, [2]),
        (True, {"replicas": 0}, []),
    ],
)
def test_a_statefulsets_spare_claims(scaled_down, spec, going):
    table = TimedTable(policy("PersistentVolumeClaim", {"scaledDown": scaled_down}))
    spec = spec | {"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}
    table.create(bodies.resource("apps/v1", "StatefulSet", "db", "shop", spec=spec))
    for ordinal in range(4):
        table.create(bodies.pvc(f"data-db-{ordinal}", "shop"))
    table.create(bodies.pod("debug", "shop", spec=bodies.pod_spec(claims=["data-db-3"])))
    table.settle()
    table.after(31 * DAY)
    assert list(table.deleted) == [f"data-db-{ordinal}" for ordinal in going]


def test_a_binding_and_its_account_keep_each_other():
    table = TimedTable(policy("RoleBinding"), policy("ServiceAccount", name="accounts"))
    role, account = bodies.role("reader", "shop"), bodies.service_account("ci", "shop")
    table.create(account)
    table.create(bodies.service_account("idle", "shop"))
    table.create(bodies.binding("live", role, account))
    table.create(bodies.binding("person", role, "someone"))
    for name in ("dangling", "on-demand"):
        table.create(bodies.binding(name, role, bodies.service_account(name, "shop")))
    table.settle()
    table.after(29 * DAY)
    table.delete(table.create(bodies.service_account("on-demand", "shop")))
    table.after(2 * DAY)
    assert set(table.deleted) == {"idle", "dangling"}


def test_an_aggregated_role_is_in_use_all_along():
    table = TimedTable(policy("ClusterRole"))
    table.create(bodies.cluster_role("part", labels={"part-of": "whole"}))
    rule = {"clusterRoleSelectors": [{"matchLabels": {"part-of": "whole"}}]}
    whole = table.create(bodies.cluster_role("whole", aggregationRule=rule))
    binding = table.create(bodies.binding("bound", whole, "someone"))
    table.settle()
    assert table.reasons(40 * DAY) == {"part": "still-used", "whole": "still-used"}
    table.delete(binding)
    assert table.reasons() == table.reasons(29 * DAY) == {"part": "not-due", "whole": "not-due"}


def test_it_is_warned_ahead_and_a_use_takes_the_warning_off():
    table = TimedTable(policy(warn="2d"))
    old = table.create(settings())
    table.settle()
    assert table.reasons(27 * DAY) == {"settings": "not-due"}
    assert table.reasons(DAY + 2) == {"settings": "warned"}
    assert parse_time(table.annotations(old)["gcd/delete-after"]) >= START + 30 * DAY
    table.delete(table.create(USERS["mount"]()))
    assert table.reasons() == {"settings": "not-due"}
    assert "gcd/delete-after" not in table.annotations(old)


def test_a_class_that_is_mentioned_and_a_role_that_edit_takes_in_stay():
    table = TimedTable(policy("StorageClass"), policy("ClusterRole", name="roles"))
    for name in ("fast", "idle"):
        table.create(bodies.resource("storage.k8s.io/v1", "StorageClass", name))
    table.create(bodies.resource("example.com/v1", "Widget", "db", "shop", spec={"class": "fast"}))
    table.create(
        bodies.cluster_role("extra", labels={"rbac.authorization.k8s.io/aggregate-to-edit": "true"})
    )
    table.settle()
    assert table.reasons(31 * DAY) == {"fast": "still-used", "extra": "read-through-api"}
