"""Writes that meet a 401."""

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.deploying import ELECTED, cache, caches


def test_a_delete_is_confirmed_again_after_a_slow_plugin(
    plane, api, namespace, gcd, proxy, tmp_path
):
    script = (
        f"cd {tmp_path}; while [ -e slow ]; do touch waiting; sleep 0.02; done;"
        f"""echo '{{"status": {{"token": "{plane.admin.token}"}}}}'"""
    )
    user = {"exec": {"apiVersion": "v1", "command": "sh", "args": ["-c", script]}}
    owner = api.create(bodies.service("app", namespace))
    member = api.create(cache("member", namespace))
    daemon = gcd.start(
        {"policies": [caches(namespace)]}, kubeconfig=proxy.kubeconfig_for(user=user)
    )
    (tmp_path / "slow").touch()
    proxy.on("DELETE", "/configmaps/member$", times=1).fail(401)
    api.delete(owner)
    wait_until((tmp_path / "waiting").exists, what="the plugin")
    owner = api.create(bodies.service("app", namespace))
    (tmp_path / "slow").unlink()
    api.wait_gone(api.create(cache("twin", namespace, owner="nobody")))
    assert api.exists(member)
    assert len(proxy.seen("DELETE", "/configmaps/member$")) == 1

    proxy.on("DELETE", "/configmaps/member$", times=1).fail(401)
    api.delete(owner)
    api.wait_gone(member)
    assert not daemon.logs("write failed")


def test_the_lease_and_the_commands_outlast_a_401(api, namespace, gcd, proxy):
    gcd.kubeconfig = proxy.kubeconfig
    daemon = gcd.start({**ELECTED, "policies": [caches(namespace)]})
    daemon.wait_log("leading")
    proxy.on("PATCH", "/leases/", times=1).fail(401).wait_hit()
    api.wait_gone(api.create(cache("orphan", namespace)))
    assert not daemon.logs("failing")
    daemon.stop()

    api.create(bodies.config_map("a", namespace))
    api.create(bodies.service("app", namespace))
    assert gcd.run("pause").returncode == 0
    for command in (["link", "cm/a", "--owner", "svc/app", "-n", namespace], ["resume"]):
        refusal = proxy.on("PATCH", "/configmaps/", times=1).fail(401)
        done = gcd.run(*command)
        assert (done.returncode, refusal.hits) == (0, 1), done.stderr
