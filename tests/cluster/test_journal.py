"""The running daemon's journal, and bringing a real cascade back from it."""

import base64
import resource
import sys

import pytest

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until

PASSWORD = base64.b64encode(b"hunter2-hunter2").decode()
SERVER_SET = ("uid", "resourceVersion", "creationTimestamp", "managedFields", "generation")


def as_written(body):
    metadata = {key: value for key, value in body["metadata"].items() if key not in SERVER_SET}
    spec = {k: v for k, v in body.get("spec", {}).items() if k not in ("clusterIP", "clusterIPs")}
    return body | {"metadata": metadata, "spec": spec, "status": None}


def policy(name, namespace, kinds, owner_kind="Secret"):
    return {
        "name": name,
        "dependents": [{"kind": kind} for kind in kinds],
        "owner": {
            "kind": owner_kind,
            "namespace": namespace,
            "name": {"label": f"{name}-{namespace}"},
        },
        "grace": "0s",
        "unseenGrace": "0s",
    }


def owned(name, namespace, owner):
    return {"labels": {f"{name}-{namespace}": owner}}


def settled_history(gcd, count):
    def settled():
        items = [item for item in gcd.json("history")["items"] if item["result"] == "done"]
        return len(items) == count and items

    return wait_until(settled, what=f"{count} deletions in the history")


def test_a_restored_cascade_equals_the_original_and_stays_until_its_owner_has_been_back(
    api, gcd, namespace, unique, tmp_path
):
    group = f"{unique()}.example.com"
    api.install_crd(group, "Widget")
    owner, link = bodies.secret("tenant", namespace), owned("tenants", namespace, "tenant")
    api.create(owner)
    copy = {"kubectl.kubernetes.io/last-applied-configuration": PASSWORD}
    template = bodies.pod_spec(config_maps=["settings"], secrets=["login"])
    cascade = [
        api.create(body)
        for body in (
            bodies.resource(f"{group}/v1", "Widget", "w", namespace, spec={"n": 2**60}, **link),
            bodies.config_map("child", namespace, **owned("widgets", namespace, "w")),
            bodies.deployment("web", namespace, template, **link),
            bodies.service("web", namespace, **link),
            bodies.config_map("settings", namespace, data={"k": "é\n"}, **link),
            bodies.cluster_role(unique(), rules=[bodies.rule([""], ["pods"], ["get"])], **link),
            bodies.secret("login", namespace, data={"k": PASSWORD}, annotations=copy, **link),
        )
    ]
    (tmp_path / "key").write_text(unique() * 4)
    kinds = [f"Widget.{group}", "Deployment", "Service", "ConfigMap", "ClusterRole", "Secret"]
    policies = [
        policy("tenants", namespace, kinds),
        policy("widgets", namespace, ["ConfigMap"], f"Widget.{group}"),
    ]
    daemon = gcd.start({"journal": {"keyFile": str(tmp_path / "key")}, "policies": policies})
    api.delete(owner)
    api.wait_gone(*cascade)

    items = settled_history(gcd, len(cascade))
    assert {item["uid"] for item in items} == {body["metadata"]["uid"] for body in cascade}
    stored = b"".join(path.read_bytes() for path in gcd.folder.glob("journal.db*"))
    assert b"login" in stored and PASSWORD.encode() not in stored and PASSWORD not in daemon.log()

    restored = gcd.json("restore", "--owner", "secret/tenant", "-n", namespace)["items"]
    order = [item["kind"] for item in restored]
    assert order.index("Secret") < order.index("Deployment") < order.index("Widget")
    # An orphan made later goes only once the daemon has judged those before it.
    api.wait_gone(api.create(bodies.secret("straggler", namespace, **link)))
    assert api.get(cascade[0])["metadata"]["annotations"] == {"gcd/keep": "until-owner"}
    assert all(map(api.exists, cascade))

    api.create(owner)
    originals = list(map(as_written, cascade))
    wait_until(lambda: [as_written(api.get(body)) for body in cascade] == originals)
    api.delete(owner)
    api.wait_gone(*cascade)


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process")
def test_a_journal_that_cannot_grow_stops_deletions_until_it_can(api, gcd, namespace):
    owner = api.create(bodies.secret("tenant", namespace))
    link = owned("tenants", namespace, "tenant")
    big = api.create(bodies.config_map("big", namespace, data={"k": "x" * 900_000}, **link))
    daemon = gcd.start({"policies": [policy("tenants", namespace, ["ConfigMap"])]})
    usual = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (500_000, usual[1]))
    api.delete(owner)
    daemon.wait_for(lambda: "can't write the journal" in daemon.log(), "the journal's error")
    assert api.exists(big)

    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, usual)
    api.wait_gone(big)
    assert settled_history(gcd, 1)[0]["name"] == "big"


def test_a_cascade_is_journalled_to_s3_and_restored_from_it(api, gcd, moto, namespace):
    moto.client("s3", "us-east-1").create_bucket(Bucket="undo")
    owner = api.create(bodies.secret("tenant", namespace))
    link = owned("tenants", namespace, "tenant")
    caches = api.create_many(
        bodies.config_map(f"c{n}", namespace, data={"n": str(n)}, **link) for n in range(30)
    )
    journal = {"path": None, "s3": {"bucket": "undo", "prefix": "prod"}}
    daemon = gcd.start({"journal": journal, "policies": [policy("tenants", namespace, ["cm"])]})
    api.delete(owner)
    api.wait_gone(*caches)
    settled_history(gcd, 30)
    assert daemon.stop() == 0 and not gcd.journal.exists()

    api.create(bodies.secret("tenant", namespace))
    target = f"Secret/{namespace}/tenant"
    gcd.json("restore", "--owner", target, "--journal", "s3://undo/prod", config=False)
    assert [as_written(api.get(body)) for body in caches] == list(map(as_written, caches))


def test_a_wave_larger_than_the_journal_is_held_and_goes_on_with_more_room(api, gcd, namespace):
    def cache(owner):
        link = owned("tenants", namespace, owner)
        return bodies.config_map(owner, namespace, data={"k": "x" * 300_000}, **link)

    caches = api.create_many(cache(f"gone-{n}") for n in range(6))
    policies = [policy("tenants", namespace, ["ConfigMap"])]
    config = gcd.config({"journal": {"maxSizeMiB": 1}, "policies": policies})
    done = gcd.run("run", "--once")
    assert done.returncode == 1 and "raise journal.maxSizeMiB" in done.stderr
    gone = {body["metadata"]["name"] for body in caches if not api.exists(body)}
    assert len(gone) == 3 and {item["name"] for item in settled_history(gcd, 3)} == gone

    config.update({"journal": {"maxSizeMiB": 2}})
    assert gcd.run("run", "--once").returncode == 0
    assert settled_history(gcd, 6)
