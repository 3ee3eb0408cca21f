"""The `expire` cause, and the guards that it brings."""

import random
from types import SimpleNamespace

import pytest

from gcd.core.model.objects import format_time, parse_time
from gcd.core.model.state import State, Trip
from gcd.engine.attempts import note_attempt
from gcd.ports.writes import Write
from gcd.sandbox import bodies
from tests.support.core import POLICY, START, ref_of, tenant
from tests.support.timed import DAY, HOUR, TimedTable

MARKS = {"after": [{"label": "ttl"}, {"annotation": "ttl"}], "at": {"annotation": "expires"}}


def policy(kind="ConfigMap", expire=MARKS, **more):
    entry = kind if isinstance(kind, dict) else {"kind": kind}
    return {"name": "ttl", "objects": [entry], "expire": expire, "grace": "10s", **more}


def with_ttl(name, ttl="1h", **extra):
    annotations = {"ttl": ttl, **extra.pop("annotations", {})}
    return bodies.config_map(name, "shop", annotations=annotations, **extra)


def finished_job(name, at, **extra):
    conditions = [{"type": "Complete", "status": "True", "lastTransitionTime": format_time(at)}]
    return bodies.job(name, "shop", status={"conditions": conditions}, **extra)


def test_it_sleeps_until_its_time_and_goes_after_its_grace():
    table = TimedTable(policy())
    table.create(with_ttl("cache"))
    table.create(bodies.config_map("no-ttl", "shop"))
    assert table.reasons(HOUR - 1) == {}
    assert table.reasons(1) == {"cache": "grace"}
    assert table.reasons(9) == {"cache": "grace"}
    assert table.asked == table.writes == []
    table.after(1.1)
    assert list(table.deleted) == ["cache"]


def test_the_grace_runs_from_when_gcd_first_finds_it_due():
    table = TimedTable(policy())
    cache = table.create(with_ttl("cache", "30d"), age=DAY)
    table.after(HOUR)
    table.annotate(cache, {"ttl": "1h"})
    assert table.reasons() == table.reasons(9) == {"cache": "grace"}
    table.annotate(cache, {"ttl": "30d"})
    assert table.reasons(5) == {}
    table.annotate(cache, {"ttl": "1h"})
    assert table.reasons() == table.reasons(9) == {"cache": "grace"}
    assert table.reasons(2) == {}
    assert "cache" in table.deleted


def test_a_long_grace_outlasts_a_restart():
    table = TimedTable(policy(grace="1h"))
    table.create(with_ttl("cache"), age=DAY)
    table.settle()
    table.after(HOUR - 60)
    table.restart()
    assert table.reasons(50) == {"cache": "grace"}
    table.after(12)
    assert "cache" in table.deleted


def test_the_earlier_of_after_and_at_counts():
    table = TimedTable(policy(grace="0s"))
    table.create(with_ttl("by-date", "9d", annotations={"expires": format_time(START + HOUR)}))
    table.create(with_ttl("by-ttl", "2h", annotations={"expires": "2099-01-01"}))
    table.create(with_ttl("never", "never"))
    table.after(HOUR)
    assert list(table.deleted) == ["by-date"]
    table.after(HOUR)
    table.after(999 * DAY)
    assert list(table.deleted) == ["by-date", "by-ttl"]


@pytest.mark.parametrize(
    ("annotations", "labels", "named"),
    [
        ({"ttl": "soon"}, {}, "'soon'"),
        ({"ttl": "0"}, {}, "'0'"),
        ({"ttl": ""}, {}, "''"),
        ({"ttl": "1M"}, {}, "'1M'"),
        ({"ttl": "6M 1d"}, {}, "'6M 1d'"),
        ({"expires": "0001-01-01T00:00:00Z"}, {}, "0001-01-01"),
        ({"expires": "1970-01-01T00:00:00Z"}, {}, "1970-01-01"),
        ({"ttl": "1s"}, {"ttl": "9d"}, "'9d' and ttl '1s' disagree"),
        ({"ttl": "1s", "expires": "2020-01-01T10:00"}, {}, "'2020-01-01T10:00'"),
        ({"ttl": "1s", "gcd/keep-until": "friday"}, {}, "'friday'"),
        ({"ttl": "\x1b[2J"}, {}, "'\\x1b[2J'"),
    ],
)
def test_a_value_that_cannot_be_read_holds_its_object(annotations, labels, named):
    other = policy(expire={"after": "1s"}, name="other")
    table = TimedTable(policy(), other)
    table.create(bodies.config_map("cache", "shop", annotations=annotations, labels=labels), DAY)
    table.settle()
    verdict = table.after(DAY)["cache"]
    assert (verdict.outcome, verdict.reason) == ("hold", "malformed-expiry")
    assert named in verdict.message


def test_keep_until_ends_by_itself_and_a_date_includes_its_day():
    table = TimedTable(policy())
    table.create(with_ttl("time", annotations={"gcd/keep-until": format_time(START + HOUR)}), DAY)
    table.create(with_ttl("date", labels={"gcd/keep-until": format_time(START)[:10]}), DAY)
    assert table.reasons() == table.reasons(HOUR - 1) == {"time": "opted-out", "date": "opted-out"}
    assert table.reasons(1) == {"time": "grace", "date": "opted-out"}
    table.now = START // DAY * DAY + DAY - 1
    assert table.reasons() == {"date": "opted-out"}
    assert table.reasons(1) == {"date": "grace"}


def test_keep_until_keeps_an_orphan_and_what_would_take_it_along():
    table = TimedTable(POLICY | {"unseenGrace": "0s", "grace": "0s"})
    until = {"gcd/keep-until": format_time(START + HOUR)}
    table.create(bodies.config_map("orphan", "shop", labels={"tenant": "x"}, annotations=until))
    parent = table.create(bodies.config_map("parent", "shop", labels={"tenant": "y"}))
    table.create(bodies.secret("child", "shop", owners=[parent], annotations=until))
    assert table.reasons(60) == {"orphan": "opted-out", "parent": "cascade-reaches-kept"}
    table.after(HOUR)
    assert set(table.deleted) == {"orphan", "parent"}


@pytest.mark.parametrize(
    "despite", [[], ["owner"], ["controller"], ["gitops"], ["owner", "controller", "gitops"]]
)
def test_despite_waives_what_it_names_and_never_a_user_or_an_opt_out(despite):
    table = TimedTable(policy(despite=despite, grace="0s"), POLICY)
    boss = table.create(bodies.secret("boss", "shop"))
    table.create(tenant("alive"))
    keepers = {
        "by-reference": ("owner", {"owners": [boss]}),
        "by-link": ("owner", {"labels": {"tenant": "alive"}}),
        "controlled": ("controller", {"owners": [bodies.owner_reference(boss, controller=True)]}),
        "flux": ("gitops", {"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}),
        "mounted": ("", {}),
        "opted-out": ("", {"labels": {"gcd/keep": "true"}}),
    }
    table.create(bodies.pod("user", "shop", spec=bodies.pod_spec(config_maps=["mounted"])))
    for name, (_, extra) in keepers.items():
        table.create(with_ttl(name, **extra), age=DAY)
    table.settle()
    assert set(table.deleted) == {name for name, (word, _) in keepers.items() if word in despite}


def test_argo_cds_old_label_counts_only_with_an_application_of_that_name():
    table = TimedTable(policy(grace="0s"))
    table.create(bodies.resource("argoproj.io/v1alpha1", "Application", "web", "argocd"))
    for name in ("web", "other"):
        table.create(with_ttl(name, labels={"app.kubernetes.io/instance": name}), age=DAY)
    assert table.reasons() == {"web": "managed-by-gitops"}
    assert list(table.deleted) == ["other"]


@pytest.mark.parametrize(
    ("marks", "goes"),
    [
        (
            {
                "labels": {
                    "helm.toolkit.fluxcd.io/name": "a",
                    "helm.toolkit.fluxcd.io/namespace": "flux",
                }
            },
            False,
        ),
        (
            {
                "labels": {
                    "helm.toolkit.fluxcd.io/name": "a",
                    "helm.toolkit.fluxcd.io/namespace": "shop",
                }
            },
            True,
        ),
        ({"annotations": {"argocd.argoproj.io/tracking-id": "a:/ConfigMap:shop/inner"}}, False),
        ({"annotations": {"meta.helm.sh/release-name": "a"}}, True),
    ],
)
def test_a_namespace_stays_if_a_controller_would_put_its_contents_back(marks, goes):
    table = TimedTable(policy({"kind": "Namespace", "contents": "delete"}, grace="0s"))
    table.create(bodies.namespace("shop", labels={"ttl": "1h"}), age=DAY)
    table.create(bodies.config_map("inner", "shop", **marks))
    assert table.reasons() == ({} if goes else {"shop": "managed-by-gitops"})
    assert bool(table.deleted) == goes


def test_a_value_that_cannot_be_read_holds_its_namespace_too():
    namespaces = policy({"kind": "Namespace", "contents": "delete"}, name="previews", grace="0s")
    table = TimedTable(policy(), namespaces)
    table.create(bodies.namespace("shop", labels={"ttl": "1h"}), age=DAY)
    table.create(with_ttl("inner", "1y"))
    assert table.reasons() == {"shop": "namespace-has-kept-contents", "inner": "malformed-expiry"}


def test_a_policy_that_reports_never_borrows_the_right_of_one_that_enforces():
    reports = {"mode": "report", "grace": "0s", "unseenGrace": "0s"}
    table = TimedTable(
        policy(grace="0s"),
        policy(expire={"after": "1s"}, name="all", mode="report", grace="0s"),
        POLICY | reports,
    )
    table.create(with_ttl("expired-for-one", "9d"), age=DAY)
    table.create(with_ttl("orphan", "9d", labels={"tenant": "gone"}), age=DAY)
    assert [verdict.outcome for verdict in table.after(HOUR).values()] == ["collect"] * 2
    assert table.writes == []
    table.after(9 * DAY)
    assert set(table.deleted) == {"expired-for-one", "orphan"}


def test_an_orphan_goes_before_its_ttl():
    table = TimedTable(policy(), POLICY)
    owner = table.create(tenant("shop"))
    table.create(with_ttl("cache", "9d", labels={"tenant": "shop"}))
    table.delete(owner)
    assert table.reasons() == {"cache": "grace"}
    table.after(31)
    assert "cache" in table.deleted


NEWEST = {"after": "1h", "from": "finished", "keepNewest": 2, "groupBy": "metadata.labels.app"}


def test_the_newest_finished_of_each_group_stay():
    table = TimedTable(policy("Job", NEWEST, grace="0s"))
    for app in "ab":
        for days in (4, 2, 3):
            table.create(finished_job(f"{app}{days}", START - days * DAY, labels={"app": app}))
    table.create(bodies.job("running", "shop", labels={"app": "a"}), age=9 * DAY)
    assert table.reasons() == dict.fromkeys(["a2", "a3", "b2", "b3"], "among-newest")
    table.create(finished_job("fresh", table.now, labels={"app": "a"}))
    table.settle()
    assert list(table.deleted) == ["a4", "b4", "a3"]


def test_those_that_tie_for_the_last_place_all_stay():
    table = TimedTable(policy(expire={"after": "1h", "keepNewest": 1}, grace="0s"))
    for name, age in (("old", 3), ("twin-a", 2), ("twin-b", 2)):
        table.create(bodies.config_map(name, "shop"), age * DAY)
    table.settle()
    assert list(table.deleted) == ["old"]


def test_a_newer_one_counts_only_if_the_server_still_has_it():
    table = TimedTable(policy(expire={"after": "1h", "keepNewest": 1}, grace="0s"))
    table.create(bodies.config_map("old", "shop"), 2 * DAY)
    del table.server[ref_of(table.create(bodies.config_map("new", "shop")))]
    assert table.reasons() == {"old": "among-newest"}


def test_a_warning_comes_ahead_and_costs_no_time():
    table = TimedTable(policy(warn="1d"))
    cache = table.create(with_ttl("cache", "7d"))
    assert table.reasons(6 * DAY - 120) == {}
    verdict = table.after(120)["cache"]
    assert (verdict.reason, verdict.pending) == ("warned", False)
    promised = parse_time(table.annotations(cache)["gcd/delete-after"])
    assert table.now + DAY <= promised <= START + 7 * DAY + 63
    table.restart()
    assert table.reasons(promised - table.now - 20) == {"cache": "warned"}
    assert table.reasons(19) == {"cache": "warned"}
    table.after(1)
    assert table.writes == [("warn", "cache"), ("delete", "cache")]


@pytest.mark.parametrize(
    "change", [{"ttl": "30d"}, {"ttl": None}, {"gcd/keep": "true"}, {"ttl": "?"}]
)
def test_a_warning_comes_off_when_the_cause_ends_and_the_next_is_a_whole_one(change):
    table = TimedTable(policy(warn="1d", grace="0s"))
    cache = table.create(with_ttl("cache"), age=DAY)
    table.settle()
    table.annotate(cache, change)
    table.after(HOUR)
    assert set(table.annotations(cache)) <= {"ttl", "gcd/keep"}
    table.annotate(cache, dict.fromkeys(change) | {"ttl": "1h"})
    assert table.reasons() == table.reasons(DAY) == {"cache": "warned"}


def test_a_warning_can_be_put_off_but_not_copied_or_brought_forward():
    table = TimedTable(policy(warn="1d", grace="0s"))
    sooner, later = (table.create(with_ttl(name), age=DAY) for name in ("sooner", "later"))
    table.settle()
    table.annotate(sooner, {"gcd/delete-after": format_time(START)})
    table.annotate(later, {"gcd/delete-after": format_time(START + 9 * DAY)})
    table.after(DAY - 60)
    table.create(with_ttl("copy", annotations=table.annotations(sooner)), age=2 * DAY - 60)
    assert not table.deleted
    assert table.reasons(HOUR) == {"later": "warned", "copy": "warned"}


def test_an_orphan_is_warned_after_its_grace_and_again_if_its_owner_was_back():
    table = TimedTable(POLICY | {"warn": "1h"})
    owner = table.create(tenant("shop"))
    cache = table.create(bodies.config_map("cache", "shop", labels={"tenant": "shop"}))
    table.delete(owner)
    assert table.reasons(29) == {"cache": "grace"}
    assert table.reasons(2) == {"cache": "warned"}
    table.now += HOUR - 60
    table.delete(table.create(tenant("shop")))
    table.settle()
    assert "gcd/delete-after" not in table.annotations(cache)
    assert table.reasons(31) == table.reasons(HOUR) == {"cache": "warned"}
    table.after(10)
    assert "cache" in table.deleted


def test_a_warning_that_something_keeps_taking_off_backs_off():
    table = TimedTable(policy(warn="1d", grace="0s"))
    cache = table.create(with_ttl("cache"), age=DAY)
    runtime = SimpleNamespace(now=lambda: table.now, random=random.Random(1))
    for _ in range(600):
        if (verdict := table.judge()["cache"]).action:
            entry, write = (
                table.index.get(verdict.subject),
                Write(verdict, verdict.action, result="done"),
            )
            table.settle()
            note_attempt(entry, write, table.world, runtime)
            table.annotate(cache, {"gcd/delete-after": None})
        table.now += 1
    assert len(table.writes) < 20
    assert "something keeps undoing it" in verdict.message


def test_the_breaker_sees_a_warned_wave_coming():
    table = TimedTable(policy(warn="1d"))
    table.create(with_ttl("cache"), age=DAY)
    table.settle()
    ends = table.after(11)["cache"].not_before
    assert not table.after(ends - table.now - 121)["cache"].pending
    assert table.after(2)["cache"].pending


def test_what_outstays_its_warning_by_weeks_is_warned_again():
    table = TimedTable(policy(warn="1d", grace="0s"))
    table.create(with_ttl("cache"), age=DAY)
    user = table.create(bodies.pod("user", "shop", spec=bodies.pod_spec(config_maps=["cache"])))
    table.settle()
    table.now += 40 * DAY
    table.delete(user)
    assert table.reasons() == {"cache": "warned"}


@pytest.mark.parametrize(("ttl", "left"), [("1h", 0), ("9d", 2)])
def test_objects_that_only_mention_each_other_go_once_both_have_expired(ttl, left):
    table = TimedTable(policy("*", grace="0s"))
    table.create(with_ttl("web", annotations={"team": "web"}), age=DAY)
    table.create(bodies.service("web", "shop", annotations={"ttl": ttl, "team": "web"}), age=DAY)
    table.settle()
    table.settle()
    assert len(table.server) == left


def test_a_ttl_that_is_far_off_lifts_no_stage_of_an_owners_cascade():
    links = [{"kind": "Tenant", "name": {key: "tenant"}} for key in ("label", "annotation")]
    owner = POLICY | {"owner": {"anyOf": links}, "unseenGrace": "0s"}
    table = TimedTable(owner, policy("*", mode="report", despite=["owner"]))
    marks = {"labels": {"tenant": "gone"}, "annotations": {"tenant": "Not A Name", "ttl": "300d"}}
    table.create(bodies.deployment("web", "shop", **marks))
    table.create(bodies.config_map("later", "shop", labels={"tenant": "gone"}))
    assert table.reasons() == {"web": "malformed-link", "later": "earlier-stage"}


def test_two_policies_that_warn_give_one_warning():
    table = TimedTable(*(policy(name=name, warn="1h", grace="0s") for name in "ab"))
    table.create(with_ttl("cache"), age=DAY)
    table.settle()
    table.after(HOUR + 10)
    assert table.writes == [("warn", "cache"), ("delete", "cache")]


def test_a_tripped_breaker_stops_warnings_and_holds_only_what_is_due():
    table = TimedTable(policy(warn="1d", grace="0s"))
    table.world.controls = State().changing("ttl", trip=Trip(START, "too many"))
    table.create(with_ttl("due"), age=DAY)
    table.create(with_ttl("soon"))
    assert table.reasons() == {"due": "breaker-tripped", "soon": "warning-due"}
    assert table.writes == []


def test_sleepers_wake_on_time_whatever_changes_meanwhile():
    for seed in range(30):
        chance, table = random.Random(seed), TimedTable(policy(grace="0s"))
        deadlines, made = {}, {}
        for step in range(150):
            name, seconds = f"cm-{chance.randrange(12)}", chance.choice([5, 100, 130, 900, 4000])
            if name not in deadlines:
                made[name] = table.create(with_ttl(name, f"{seconds}s"))
            else:
                table.annotate(made[name], {"ttl": f"{seconds}s"})
            deadlines[name] = parse_time(made[name]["metadata"]["creationTimestamp"]) + seconds
            if not step % 40:
                table.index.timetable._filed += 10_000  # so that it compacts
                table.index.tidy(table.now)
            table.now = float(int(table.now + chance.choice([1, 20, 70, 300])) + 0.5)
            table.deleted.clear()
            due = {name for name, at in deadlines.items() if at <= table.now}
            table.settle()
            assert set(table.deleted) == due, seed
            deadlines = {name: at for name, at in deadlines.items() if name not in due}
