"""Has a release write each stored format, and leaves its work half done."""

import json
import secrets

from gcd.sandbox import bodies
from gcd.sandbox import kueue_bodies as kb
from gcd.sandbox.aws import REGION
from gcd.sandbox.waiting import wait_until
from tests.support.ec2 import OWNED
from tests.support.scene import FINALIZER, GROUP

SHOP = "shop"
# The waits are years long, so that the records stay current without being edited.
LONG, LONGER = "3000d", "3650d"


def policy(name, *kinds, **settings):
    return {
        "name": name,
        "dependents": [{"kind": kind} for kind in kinds or ["ConfigMap"]],
        "owner": {"kind": f"Tenant.{GROUP}", "name": {"label": f"example.com/{name}"}},
        "grace": "0s",
        "unseenGrace": "0s",
        **settings,
    }


OPERATOR = {"kind": "Deployment", "namespace": SHOP, "name": "operator"}
CONFIG = {
    "version": 1,
    "mode": "enforce",
    "instance": {"name": "gcd", "namespace": "default", "leaderElection": False},
    "breaker": {"maxDeletes": 100, "window": "10m"},
    "journal": {"path": "journal.db", "keyFile": "key", "maxAge": LONGER},
    "policies": [
        policy("prompt", "ConfigMap", "Secret"),
        policy("patient", grace=LONG, unseenGrace=LONGER),
        policy("queues", f"ClusterQueue.{kb.GROUP}", f"LocalQueue.{kb.GROUP}"),
        policy("tripped", breaker={"maxDeletes": 1}),
        policy("counted", breaker={"maxDeletes": 2, "window": LONGER}),
        # An approval lasts a day plus its policy's waits, of which evictAfter delays nothing here.
        policy("approved", unseenGrace="never", queues={"evictAfter": LONGER}),
        policy(
            "finalized", finalizers=[{"name": FINALIZER, "controller": OPERATOR, "after": "0s"}]
        ),
        {
            "name": "disks",
            "volumes": {
                "region": REGION,
                "clusterName": "prod",
                "requestsPerSecond": 200,
                "keepSnapshots": LONGER,
                "collect": {"released": "0s", "retained": LONG, "stray": LONGER},
            },
        },
    ],
}


def tenant(name):
    return bodies.resource(f"{GROUP}/v1", "Tenant", name)


def link(policy, owner):
    return {f"example.com/{policy}": owner}


def dependent(name, policy, owner=None, **extra):
    return bodies.config_map(name, SHOP, labels=link(policy, owner or f"no-{policy}"), **extra)


def play(gcd, api, kueue, aws, shim):
    (gcd.folder / "key").write_text(secrets.token_hex(32) + "\n")
    api.create(bodies.namespace(SHOP))
    operator = api.create(bodies.deployment("operator", SHOP, spec={"replicas": 0}))
    stray = aws.disk({"Name": "stray", **OWNED})
    daemon = gcd.start(CONFIG)
    wait_until(lambda: aws.record(stray), what="the first sweep")
    _objects(api, daemon)
    _queues(api, kueue)
    half_deleted = _disks(aws, shim)
    assert daemon.stop() == 0

    aws.ec2.delete_volume(VolumeId=half_deleted)  # as if gcd had died before it heard the answer
    api.delete(operator)
    api.delete("v1", "ConfigMap", "tripped-1", SHOP)  # so that only the stored trip holds the other
    unapproved = api.create(bodies.config_map("unapproved", SHOP))
    assert gcd.run("approve", "approved", "--yes").returncode == 0
    # It is older than the approval, so only its owner's name tells it from the approved one.
    api.patch(unapproved, {"metadata": {"labels": link("approved", "stranger")}})
    assert gcd.run("pause", "--reason", "an upgrade").returncode == 0

    # Something for doctor and migrate to find.
    owner = bodies.owner_reference(api.create(bodies.config_map("owner", SHOP)))
    role = bodies.cluster_role("misowned")
    role["metadata"]["ownerReferences"] = [owner]
    api.create(role)


def _objects(api, daemon):
    gone, known = api.create(tenant("gone")), api.create(tenant("known"))
    api.create(tenant("leaving"))
    api.create(dependent("follower", "prompt", "leaving"))
    api.create(dependent("approved", "approved"))
    api.create(dependent("finalized", "finalized", finalizers=[FINALIZER]))
    seen = api.create(dependent("seen", "patient", "known"))
    unseen = api.create(dependent("unseen", "patient"))
    _wait_marked(api, unseen)  # so gcd has seen the one before it, with its owner
    password = {"stringData": {"password": "made up"}, "labels": link("prompt", "gone")}
    deleted = [
        api.create(bodies.secret("password", SHOP, **password)),
        api.create(dependent("settings", "prompt", "gone", data={"colour": "green"})),
        *(api.create(dependent(f"counted-{n}", "counted")) for n in range(2)),
    ]
    api.delete(gone)
    api.delete(known)
    api.wait_gone(*deleted)
    _wait_marked(api, seen)
    api.create(bodies.secret("later", SHOP, labels=link("prompt", "known")))
    daemon.wait_log("wait", name="later", reason="earlier-stage")

    wave = api.create(tenant("wave"))
    held = [api.create(dependent(f"tripped-{n}", "tripped", "wave")) for n in range(2)]
    _wait_marked(api, api.create(dependent("marker", "patient")))
    api.delete(wave)
    daemon.wait_log("breaker tripped", policy="tripped")
    assert all(map(api.exists, held))
    daemon.wait_log("wait", name="finalized", reason="controller-present")
    wait_until(lambda: _state(api).get("controllersSeen"), what="the controller to be noted")


def _wait_marked(api, body):
    wait_until(lambda: _annotations(api, body), what="a mark")


def _annotations(api, body):
    return api.get(body)["metadata"].get("annotations", {})


def _state(api):
    return json.loads(api.get("v1", "ConfigMap", "gcd", "default")["data"]["state.json"])


def _queues(api, kueue):
    for name in ("returning", "departed"):
        owner = api.create(tenant(name))
        queues = kueue.create_queues(name, SHOP, labels=link("queues", name))
        job = kueue.submit(name, SHOP, name)
        wait_until(lambda job=job: "admission" in api.get(job).get("status", {}))
        api.delete(owner)
        for queue in queues[1:]:
            wait_until(lambda queue=queue: api.get(queue)["spec"]["stopPolicy"] == "Hold")
    kueue.settle()


def _disks(aws, shim):
    def disk(name):
        return aws.disk({"Name": name})

    retained, kept = disk("retained"), disk("kept")
    for volume in (aws.volume(retained, "Retain"), aws.volume(kept, labels={"gcd/keep": "true"})):
        its = volume["spec"]["csi"]["volumeHandle"]
        wait_until(lambda its=its: aws.record(its))
        aws.remove(volume)
        wait_until(lambda its=its: "end=seen" in aws.record(its))
    aws.api.wait_gone(aws.released(disk("deleted")))

    shim.on("DeleteVolume", error=(403, "UnauthorizedOperation"))
    refused = [disk("snapshotted"), disk("half-deleted")]
    for volume in [aws.released(each) for each in refused]:
        wait_until(lambda v=volume: "gcd/deleting-disk" in _annotations(aws.api, v), what="a note")
    return refused[1]
