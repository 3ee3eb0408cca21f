"""`keepData` and the restore of a claim, with Kubernetes' own volume controller.

No driver runs. It would delete a volume that is Released with Delete, so the tests replay every
version of each volume, and look for that state.
"""

import json
import time
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import pytest

from gcd.cli.arguments.options import Format
from gcd.cli.commands.keep import keep
from gcd.cli.commands.restore import restore as restore_in_process
from gcd.cli.errors import CommandError
from gcd.core.model.objects import format_time, parse_time
from gcd.inspect.shell import Shell
from gcd.sandbox import bodies
from gcd.sandbox.processes import Child
from gcd.sandbox.storage import is_bound, provision, state_of
from gcd.sandbox.waiting import wait_until
from tests.support.daemon import COMMAND
from tests.support.host import on_a_host
from tests.support.records import record_of, write_journal
from tests.support.restoring import restore, results

HOLD = "gcd/data-hold"
KEPT, DOOMED, IN_USE = ("Released", "Retain"), ("Released", "Delete"), ("Bound", "Delete")
PAST = "2020-01-01T00:00:00Z"
BRIEF, LONG, WEEK = 2, 3600, 7 * 86400


class Disk(NamedTuple):
    claim: dict
    volume: dict


def name_of(body):
    return body["metadata"]["name"]


class Storage:
    def __init__(self, api, label):
        self.api, self.label, self.disks = api, label, []

    def due(self, policy):
        """The metadata of what this policy finds expired."""
        return {"labels": {self.label: policy}, "annotations": {self.label: PAST}}

    def config(self):
        def policy(name, **more):
            selector = f"{self.label}={name}"
            objects = [
                {"kind": "PersistentVolumeClaim", "selector": selector},
                {"kind": "Namespace", "selector": selector, "contents": "delete"},
            ]
            expire = {"at": {"annotation": self.label}}
            return {"name": name, "objects": objects, "expire": expire, "grace": "0s", **more}

        return {
            "policies": [
                policy("brief", keepData=f"{BRIEF}s"),
                policy("long", keepData=f"{LONG}s"),
                policy("default"),
            ]
        }

    def disk(self, name, namespace, reclaim="Delete", **extra):
        claim = self.api.create(bodies.pvc(name, namespace, **extra))
        self.disks.append(Disk(claim, provision(self.api, claim, reclaim)))
        return self.disks[-1]

    def wait_bound(self, *disks):
        for disk in disks or self.disks:
            wait_until(lambda d=disk: is_bound(self.api, *d), what=f"{name_of(disk.claim)} to bind")

    def state(self, disk):
        return state_of(self.api.get(disk.volume))

    def hold(self, disk):
        annotations = self.api.get(disk.volume)["metadata"]["annotations"]
        return json.loads(annotations.get(HOLD, "{}"))

    def wait_kept(self, disk):
        """Return the seconds for which its data is yet to be kept."""
        wait_until(lambda: "until" in self.hold(disk) and self.state(disk) == KEPT, what="the hold")
        return parse_time(self.hold(disk)["until"]) - time.time()

    def wait_free(self, disk, state):
        what = f"the volume of {name_of(disk.claim)} to be {state}, with no hold"
        wait_until(lambda: self.state(disk) == state and not self.hold(disk), what=what)

    def backdate(self, disk, **times):
        hold = json.dumps(self.hold(disk) | times)
        self.api.patch(disk.volume, {"metadata": {"annotations": {HOLD: hold}}})

    def ever_doomed(self):
        """The claims whose volume a driver would have deleted, at any instant so far."""
        since = self.disks[0].volume["metadata"]["resourceVersion"]
        query = {"watch": "true", "resourceVersion": since, "timeoutSeconds": 1}
        events = self.api.request("GET", "/api/v1/persistentvolumes", query=query).data
        states = defaultdict(set)
        for volume in (json.loads(line)["object"] for line in events.splitlines()):
            states[name_of(volume)].add(state_of(volume))
        assert all(states[name_of(disk.volume)] for disk in self.disks)
        return {name_of(d.claim) for d in self.disks if DOOMED in states[name_of(d.volume)]}


@pytest.fixture
def storage(api, unique):
    made = Storage(api, unique("expires"))
    yield made
    for disk in made.disks:
        api.delete(disk.claim)
        api.delete(disk.volume)


def test_what_expired_comes_back_with_its_data_until_that_is_reclaimed(
    api, plane, gcd, storage, namespace, new_namespace
):
    home = new_namespace(**storage.due("default"))
    database = storage.disk("data-db-0", home)
    cache = storage.disk("cache", home)
    archive = storage.disk("archive", home, reclaim="Retain")
    server = api.create(bodies.stateful_set("db", home, ["data"]))
    alone = storage.disk("alone", namespace, **storage.due("long"))
    brief = storage.disk("brief", namespace, **storage.due("brief"))
    storage.wait_bound()
    since = plane.audit.mark()
    gcd.start(storage.config())

    assert LONG - 120 < storage.wait_kept(alone) <= LONG + 2
    storage.wait_free(brief, DOOMED)
    records = gcd.json("history", "--policy", "brief")["items"]
    assert [(r["operation"], r["reason"], r["owner"], r["restorable"]) for r in records] == [
        ("reclaim-volume", "data-expired", None, False),
        ("delete", "expired", None, True),
    ]
    assert parse_time(records[0]["time"]) - parse_time(records[1]["time"]) >= BRIEF

    item = restore(gcd, "pvc/alone", "-n", namespace, env=on_a_host(gcd, clock=-LONG))["alone"]
    assert item["result"] == "restored" and "with its data" in item["message"]
    storage.wait_bound(alone)
    storage.wait_free(alone, IN_USE)

    api.wait_gone(bodies.namespace(home))
    assert all(WEEK - 120 < storage.wait_kept(disk) <= WEEK + 2 for disk in (database, cache))
    assert not storage.hold(archive)
    writes = [event for event in plane.audit.writes(since, user="admin") if event.code < 300]
    order = [(event.verb, event.name) for event in writes]
    for disk, root in [(database, home), (cache, home), (alone, "alone"), (brief, "brief")]:
        first = order.index(("patch", name_of(disk.volume)))
        assert writes[first].body["spec"] == {"persistentVolumeReclaimPolicy": "Retain"}
        assert first < order.index(("delete", root))

    items = restore(gcd, f"ns/{home}")
    assert set(results(items).values()) == {"restored"} and list(items)[-1] == "db"
    storage.wait_bound(database, cache, archive)
    for disk, state in [(database, IN_USE), (cache, IN_USE), (archive, ("Bound", "Retain"))]:
        storage.wait_free(disk, state)
    for body in (bodies.namespace(home), server, cache.claim, alone.claim):
        metadata = api.get(body)["metadata"]
        assert "deletionTimestamp" not in metadata and "gcd/keep" not in metadata["annotations"]
        left = parse_time(metadata["annotations"]["gcd/keep-until"]) - time.time()
        assert WEEK - 120 < left <= WEEK + 2
    assert storage.ever_doomed() == {"brief"}


def test_a_kill_between_any_two_steps_neither_loses_data_nor_leaks_it(
    api, plane, gcd, proxy, storage, namespace, tmp_path
):
    def hang(disk, step):
        def sets(policy):
            spec = {"persistentVolumeReclaimPolicy": policy}
            return lambda request: request.json().get("spec") == spec

        if step == "delete":
            return proxy.on("DELETE", f"{api.path(disk.claim)}$").hang()
        where = {
            "retain": sets("Retain"),
            "start": lambda request: "spec" not in request.json(),
            "reclaim": sets("Delete"),
            "unretain": sets("Delete"),
            "rebind": lambda request: "claimRef" in request.json().get("spec", {}),
        }
        return proxy.on("PATCH", api.path(disk.volume), where=where[step]).hang()

    def disk(name, policy):
        return storage.disk(name, namespace, **storage.due(policy))

    steps = ("retain", "delete", "start")
    briefs = {step: disk(f"brief-{step}", "brief") for step in (*steps, "reclaim")}
    longs = {step: disk(f"long-{step}", "long") for step in steps}
    spared, rebound, halfway = (disk(name, "long") for name in ("spared", "rebound", "halfway"))
    extended, given_up = (disk(name, "long") for name in ("extended", "given-up"))
    storage.wait_bound()
    stops = [*briefs.items(), *longs.items(), ("delete", spared), ("unretain", rebound)]
    rules = [hang(each, step) for step, each in [*stops, ("rebind", halfway)]]
    daemon = gcd.start(storage.config(), kubeconfig=proxy.kubeconfig)

    storage.wait_kept(halfway)
    words = ["restore", f"pvc/{namespace}/halfway", f"--journal={gcd.journal}"]
    restoring = Child([*COMMAND, *words, f"--kubeconfig={proxy.kubeconfig}"], tmp_path / "log")
    try:
        storage.wait_kept(rebound)
        assert results(restore(gcd, f"pvc/{namespace}/rebound")) == {"rebound": "restored"}
        storage.wait_kept(extended)
        storage.wait_kept(given_up)
        for rule in rules:
            rule.wait_hit()
    finally:
        restoring.kill()
    daemon.kill()
    assert storage.state(briefs["retain"]) == IN_USE and storage.state(briefs["reclaim"]) == KEPT
    assert storage.state(spared) == storage.state(rebound) == ("Bound", "Retain")

    # While gcd is down, people change their minds, and the time of some data ends.
    api.patch(spared.claim, {"metadata": {"annotations": {"gcd/keep": "true"}}})
    storage.backdate(spared, since=format_time(time.time() - 100))
    storage.backdate(halfway, until=PAST)
    keep(Shell(str(plane.kubeconfig)), f"pv/{name_of(extended.volume)}", duration="30d")
    storage.backdate(extended, until=PAST)
    api.patch(given_up.volume, {"spec": {"persistentVolumeReclaimPolicy": "Delete"}})
    daemon = gcd.start()
    for each in (*briefs.values(), given_up):
        storage.wait_free(each, DOOMED)
    assert all(LONG - 120 < storage.wait_kept(each) <= LONG + 2 for each in longs.values())
    for each in (spared, rebound):
        storage.wait_free(each, IN_USE)

    daemon.wait_log(name=name_of(halfway.volume), reason="in-use")
    assert storage.state(halfway) == KEPT
    assert results(restore(gcd, f"pvc/{namespace}/halfway")) == {"halfway": "restored"}
    storage.wait_bound(halfway)
    storage.wait_free(halfway, IN_USE)
    assert storage.ever_doomed() == {name_of(each.claim) for each in (*briefs.values(), given_up)}


@pytest.fixture
def expire(api, gcd, storage):
    """Journal and delete objects as a daemon would, along with the first of them."""

    def run(root, *along):
        fields = {"owner": None, "reason": "expired"}
        second_hand = fields | {"reason": "second-hand", "went_with": root["metadata"]["uid"]}
        records = [record_of(api.get(body), **second_hand) for body in along]
        write_journal(gcd.journal, [*records, record_of(api.get(root), **fields)])
        for body in (root, *along):
            api.delete(body)
        api.wait_gone(root, *along)

    return run


@pytest.fixture
def undo(gcd, proxy, namespace, capsys):
    """`restore` through the proxy. It gives each object's result and message as one line."""

    def run(target, **flags):
        shell = Shell(str(proxy.kubeconfig))
        flags |= {"journal": str(gcd.journal)}
        with suppress(CommandError):
            restore_in_process(shell, [target], namespace=namespace, output=Format.JSON, **flags)
        items = json.loads(capsys.readouterr().out)["items"]
        return {item["name"]: f"{item['result']}: {item['message']}" for item in items}

    return run


def test_nothing_starts_on_an_empty_claim_unasked(api, storage, namespace, expire, undo):
    root = api.create(bodies.config_map("root", namespace))
    gone, going = (storage.disk(name, namespace) for name in ("data-db-0", "going"))
    taken, shadowed = (storage.disk(name, namespace, "Retain") for name in ("taken", "shadowed"))
    operator = api.create(bodies.deployment("operator", namespace))
    controlled = {"owners": [bodies.owner_reference(operator, controller=True)]}
    storage.disk("owned", namespace, "Retain", **controlled)
    users = [
        api.create(bodies.stateful_set("db", namespace, ["data"], **controlled)),
        api.create(bodies.pod("pod", namespace, spec=bodies.pod_spec(claims=["going"]))),
        api.create(bodies.job("job", namespace, bodies.pod_spec(claims=["shadowed"]))),
        api.create(bodies.service("service", namespace, **controlled)),
        operator,
    ]
    storage.wait_bound()
    expire(root, *users, *(disk.claim for disk in storage.disks))
    api.delete(gone.volume)
    api.wait_gone(gone.volume)
    api.patch(taken.volume, {"spec": {"claimRef": {"name": "other", "uid": None}}})
    api.create(bodies.pvc("shadowed", namespace))

    said = undo("cm/root")
    assert said.pop("root").startswith("restored: kept until 2")
    assert "without its ownerReference" in said.pop("owned")
    assert all(line.startswith("failed: ") for line in said.values()) and len(said) == 9
    assert all("its data is gone" in said[name] for name in ("data-db-0", "going"))
    assert f"{namespace}/other" in said["taken"] and "another claim" in said["shadowed"]
    assert all("data-db-0" in said[name] for name in ("db", "operator"))
    assert not any(map(api.exists, (*users, gone.claim, going.claim, taken.claim)))

    api.delete(shadowed.claim)
    api.wait_gone(shadowed.claim)
    said = undo("cm/root", empty_claims=True)
    assert all(said.pop(name).startswith("present") for name in ("root", "owned"))
    owners = api.get("v1", "PersistentVolumeClaim", "owned", namespace)["metadata"][
        "ownerReferences"
    ]
    assert [owner["uid"] for owner in owners] == [api.get(operator)["metadata"]["uid"]]
    assert all(line.startswith("restored") for line in said.values())
    for disk in (gone, going, taken):
        assert "without its data" in said[name_of(disk.claim)]
        assert "volumeName" not in api.get(disk.claim)["spec"]
    storage.wait_bound(shadowed)
    assert all(line.startswith("present") for line in undo("cm/root").values())
    api.delete(users[1])


def test_a_rebinding_that_is_refused_or_overtaken_says_so(
    api, gcd, proxy, storage, namespace, expire, undo
):
    refused, late = (storage.disk(name, namespace, "Retain") for name in ("data-db-0", "late"))
    server = api.create(bodies.stateful_set("db", namespace, ["data"]))
    storage.wait_bound()
    for body in (server, refused.claim, late.claim):
        expire(body)
    hold = {"version": 1, "instance": "gcd", "policy": "claims", "previous": "Delete"}
    hold |= {"volumeUid": refused.volume["metadata"]["uid"], "claimUid": "", "rootUid": ""}
    hold |= {"root": {"kind": "", "namespace": "", "name": ""}, "since": PAST, "seconds": LONG}
    storage.backdate(refused, **hold)
    wait_until(lambda: storage.state(refused) == storage.state(late) == KEPT)

    assert f"first: gcd restore PersistentVolumeClaim/{namespace}/data-db-0" in undo("sts/db")["db"]
    assert undo("pvc/data-db-0", dry_run=True)["data-db-0"].startswith("would-restore")
    assert not proxy.seen("POST|PATCH")
    for verb in ("GET", "PATCH"):
        with proxy.on(verb, "/persistentvolumes/").fail(403):
            line = undo("pvc/data-db-0")["data-db-0"]
        assert line.startswith("failed") and "get and patch PersistentVolumes" in line
        assert api.get(refused.claim)["spec"]["volumeName"] == name_of(refused.volume)
    assert "with its data" in undo("pvc/data-db-0")["data-db-0"]
    assert undo("sts/db")["db"].startswith("restored")

    reclaimed = {"spec": {"persistentVolumeReclaimPolicy": "Delete"}}
    proxy.on("PATCH", api.path(late.volume), times=1).before(
        lambda _: api.patch(late.volume, reclaimed)
    )
    line = undo("pvc/late")["late"]
    assert line.startswith("failed") and "its data went just now" in line
    assert api.get(late.volume)["spec"]["claimRef"]["uid"] == late.claim["metadata"]["uid"]

    fields = {"operation": "reclaim-volume", "owner": None, "reason": "data-expired"}
    write_journal(gcd.journal, [record_of(api.get(late.volume), **fields)])
    volume = name_of(late.volume)
    assert "if the driver has not begun" in undo(f"pv/{volume}")[volume]
    api.delete(late.volume)
    assert undo(f"pv/{volume}")[volume].startswith("failed: its data is gone")
