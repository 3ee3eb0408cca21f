"""The presets of expiry and disuse, all enforcing on one cluster. The tests read its record."""

import secrets
from functools import partial
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML

from gcd.policy.loader import preset_config
from gcd.policy.preset_files import preset_names
from gcd.sandbox import bodies
from gcd.sandbox.control_plane import ControlPlane
from gcd.sandbox.waiting import wait_until
from tests.support.cleaner_reports import IMPORTED, JANITOR_RULES, REPORTS, WARNED, first_rule
from tests.support.cleaners import COLLECTED, GROUPS, HOME, PRESETS, UNLISTED, Cases
from tests.support.daemon import Gcd
from tests.support.proxy import Proxy
from tests.support.scene import identity, listed

TIMED = {name: p for name in preset_names() if (p := preset_config([name]).policies[0]).is_timed}
SOON = {"unused": {"after": "1s"}}


def shipped():
    return [{"preset": name, **(SOON if each.unused else {})} for name, each in TIMED.items()]


def all_policies(gcd):
    words = ("import", "kube-janitor", "-", "--include-namespaces", IMPORTED)
    printed = gcd.run(*words, input=JANITOR_RULES, config=False, kubeconfig=False).stdout
    _, *imported = YAML(typ="safe", pure=True).load(printed)["policies"]
    accounts = [{"kind": "ServiceAccount", "selector": "may-go"}]
    policies = [
        *(each | {"excludeNamespaces": [WARNED]} for each in shipped()),
        *imported,
        {"preset": "ttl-controller", "name": "warns", "namespaces": [WARNED], "warn": "1h"},
        {"name": "accounts", "objects": accounts, **SOON},
    ]
    return [each | {"grace": "0s"} for each in policies]


def run_blind_to_bindings(plane, gcd):
    """A role that only a binding keeps, and a binding that only an account keeps."""
    account = plane.api.create(bodies.service_account("blind", HOME))
    role = plane.api.create(bodies.cluster_role("blind"))
    plane.api.create_many(bodies.binding("blind", role, account, where) for where in (HOME, None))
    at_once = {"unused": {"after": "0s"}, "grace": "0s"}
    policies = [
        {"name": "roles", "objects": [{"kind": "ClusterRole", "namePattern": "blind"}], **at_once},
        {"preset": "dangling-bindings", **at_once},
    ]
    with Proxy(plane) as proxy:
        proxy.on("GET", ".*/(serviceaccounts|rolebindings).*").fail(403)
        done = gcd.run("run", "--once", {"policies": policies}, kubeconfig=proxy.kubeconfig)
    return done, plane.audit.writes(user="admin", verb="delete")


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timed")
    (key := folder / "key").write_text(secrets.token_hex(32))
    with ControlPlane(audit=True) as plane:
        api, gcd = plane.api, Gcd(folder / "gcd", plane.kubeconfig, "gcd")
        plane.start_controller_manager(wait=False)
        api.create_many(map(bodies.namespace, (HOME, IMPORTED, WARNED)))
        try:
            journal = {"keyFile": str(key)}
            bare = gcd.run("run", "--once", {"policies": shipped(), "journal": journal})
            blind = run_blind_to_bindings(plane, gcd)

            for kind, group in GROUPS.items():
                api.install_crd(group, kind)
            cases = Cases(api)
            for topic, build in {**PRESETS, **REPORTS, "first-rule": first_rule}.items():
                cases.about(topic)
                build(cases)
            everything = [case for each in cases.expected.values() for case in each]
            daemon = gcd.start({"policies": all_policies(gcd), "journal": journal})
            for body, fate in (case for case in everything if case[1] in (COLLECTED, "warned")):
                wait_until(partial(has_met, api, body, fate), what=f"{identity(body)} to be {fate}")
            plan = listed(gcd.plan("--after-grace"))
            assert daemon.stop() == 0
            fates = {identity(body): fate_of(api.get(body), plan) for body, _ in everything}
            deleted = plane.audit.writes(user="admin", verb="delete")
        finally:
            gcd.close()
    return SimpleNamespace(
        expected=cases.expected, fates=fates, deleted=deleted, bare=bare, blind=blind
    )


def fate_of(live, plan):
    if live is None or "deletionTimestamp" in live["metadata"]:
        return COLLECTED
    if "gcd/delete-after" in live["metadata"].get("annotations", {}):
        return "warned"
    return plan.get(identity(live), {"reason": UNLISTED})["reason"]


def has_met(api, body, fate):
    return fate_of(api.get(body), {}) == fate


def check(story, topic):
    expected = {identity(body): fate for body, fate in story.expected[topic]}
    assert expected
    assert {name: story.fates[name] for name in expected} == expected


@pytest.mark.parametrize("preset", TIMED)
def test_a_preset_takes_its_garbage_and_keeps_the_rest(story, preset):
    check(story, preset)


@pytest.mark.parametrize("report", REPORTS)
def test_it_does_not_happen_here_that(story, report):
    check(story, report)


def test_it_does_not_happen_here_that_an_error_made_roles_and_bindings_unused(story):
    """yonahd/kor#608"""
    done, deletes = story.blind
    assert (done.returncode, deletes) == (1, [])
    assert "could not be listed" in done.stderr


def test_the_first_imported_rule_that_matches_decides(story):
    check(story, "first-rule")


def test_nothing_else_is_deleted(story):
    garbage = [name for (_, _, name), fate in story.fates.items() if fate == COLLECTED]
    assert sorted(each.name for each in story.deleted) == sorted(garbage)


def test_a_cluster_without_argo_tekton_or_cert_manager_gets_no_complaint(story):
    assert story.bare.returncode == 0
    assert '"level":"info"' in story.bare.stderr
    assert [line for line in story.bare.stderr.splitlines() if '"level":"info"' not in line] == []
