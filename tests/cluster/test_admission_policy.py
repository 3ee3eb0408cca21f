"""The optional admission policy, against the real API server's CEL."""

from pathlib import Path

from ruamel.yaml import YAML

from gcd.sandbox import bodies, kueue_bodies
from gcd.sandbox.demo.admission import policy_objects, refuses
from gcd.sandbox.kueue import Kueue
from gcd.sandbox.waiting import wait_until

SHIPPED = Path(__file__).parents[2] / "config" / "admission" / "protect-busy-queues.yaml"


def test_only_the_collector_is_refused_and_only_while_there_is_work(private_plane):
    assert list(YAML(typ="safe", pure=True).load_all(SHIPPED)) == policy_objects()
    api = private_plane().api
    kueue = Kueue(api)
    kueue.install()
    api.create(bodies.namespace("team"))
    topology = api.create(kueue_bodies.topology("racks"))
    flavor, queue, local = kueue.create_queues("busy", "team")
    api.patch(flavor, {"spec": {"topologyName": "racks"}})
    idle = kueue.create_queues("idle", "team")
    job = kueue.submit("train", "team", "busy")
    kueue.settle()
    unseen = api.create(kueue_bodies.cluster_queue("no-status", []))
    spare = [api.create(kueue_bodies.resource_flavor("x")), api.create(kueue_bodies.topology("x"))]
    api.create_many(policy_objects())

    guarded = [queue, local, flavor, topology]
    wait_until(lambda: all(refuses(api, each) for each in guarded), what="the policies")
    for each in guarded:
        assert refuses(api, {**each, "apiVersion": f"{kueue_bodies.GROUP}/v1beta1"})
        assert refuses(api, each, "system:kube-controller-manager")
        assert not refuses(api, each, "alice")
    for each in (idle.cluster_queue, idle.local_queue, unseen, *spare):
        assert not refuses(api, each)

    api.delete("v1", "Namespace", "team")
    wait_until(lambda: not refuses(api, local), what="a Terminating Namespace to lift it")
    assert refuses(api, queue)
    kueue.finish(job)
    kueue.settle()
    assert not refuses(api, queue)
    api.delete(queue)
    kueue.settle()
    wait_until(lambda: not refuses(api, flavor), what="the flavor to be let go")
