"""`gcd restore` of an object with what Kubernetes deleted along with it."""

import shutil

from gcd.sandbox import bodies
from tests.support.cleaners import controlled_by
from tests.support.records import RELEASED_JOURNAL
from tests.support.restoring import KEEP, collect, references, restore, results

__all__ = ["collect"]


def test_a_namespace_comes_back_with_its_contents(api, gcd, proxy, namespace, collect):
    pulls = [{"name": "login"}]
    account = api.create(bodies.service_account("default", namespace, imagePullSecrets=pulls))
    parent = api.create(bodies.config_map("parent", namespace))
    role = api.create(bodies.role("role", namespace))
    made = [
        bodies.secret("login", namespace, data={"k": "b2xk"}, owners=[parent]),
        bodies.config_map("linked", namespace, labels={"tenant": "acme"}),
        bodies.binding("binding", role, "someone"),
        bodies.pod("pod", namespace),
        bodies.resource("v1", "ResourceQuota", "quota", namespace, spec={"hard": {"pods": "1"}}),
    ]
    login, linked, *_ = made = list(map(api.create, made))
    collect(api.get("v1", "Namespace", namespace), account, parent, role, *made)

    alone = restore(gcd, f"ConfigMap/{namespace}/parent", status=1)
    assert f"gcd restore Namespace/{namespace}" in alone["parent"]["message"]

    proxy.on("POST", "serviceaccounts", times=1).before(
        lambda _: api.create(bodies.service_account("default", namespace))  # as Kubernetes does
    )
    items = restore(gcd, f"ns/{namespace}", kubeconfig=proxy.kubeconfig)
    order = list(items)
    assert list(results(items).values()) == ["restored"] * 9
    assert (order[0], order[-2:]) == (namespace, ["pod", "quota"])
    assert order.index("role") < order.index("binding")
    assert api.get(account)["imagePullSecrets"] == pulls
    assert api.get(login)["data"] == {"k": "b2xk"}
    assert references(api.get(login)) == [api.get(parent)["metadata"]["uid"]]
    # Only gcd lifts the annotation, and only from what a policy covers.
    assert api.get(linked)["metadata"]["annotations"] == KEEP
    assert "annotations" not in api.get(parent)["metadata"]
    assert set(results(restore(gcd, f"ns/{namespace}")).values()) == {"present"}


def test_data_is_back_before_the_controller_that_would_make_it_anew(
    api, gcd, proxy, namespace, collect
):
    web = api.create(bodies.deployment("web", namespace))
    password = api.create(bodies.secret("password", namespace, **controlled_by(web)))
    job = api.create(bodies.job("job", namespace, **controlled_by(web)))
    labels = job["spec"]["template"]["metadata"]["labels"]
    pod = api.create(bodies.pod("pod", namespace, labels=labels, **controlled_by(job)))
    twin = api.create(bodies.pod("twin", namespace, **controlled_by(web)))
    collect(web, password, job, pod, twin)

    seen = []

    def as_its_controller(request):
        spec = {"hostname": "new"}
        api.create(bodies.pod("twin", namespace, spec=spec, **controlled_by(api.get(web))))

    proxy.on("POST", "deployments").before(lambda _: seen.append(api.exists(password)))
    proxy.on("GET", "pods/twin", times=1).before(as_its_controller)
    items = restore(gcd, f"deploy/{namespace}/web", kubeconfig=proxy.kubeconfig)
    restored = dict.fromkeys(["web", "password", "job", "pod"], "restored")
    assert seen == [True] and results(items) == restored | {"twin": "present"}
    new_web, new_job = (api.get(body)["metadata"]["uid"] for body in (web, job))
    assert references(api.get(password)) == references(api.get(job)) == [new_web]
    assert references(api.get(pod)) == [api.get(pod)["metadata"]["labels"]["controller-uid"]]
    assert references(api.get(pod)) == [new_job]

    for body in (password, web):
        api.delete(body)
    items = restore(gcd, f"secret/{namespace}/password")
    assert results(items) == {"password": "restored"} and not api.exists(web)
    assert "without its ownerReference to Deployment/web" in items["password"]["message"]


def test_a_namespace_from_the_last_release_is_said_to_be_empty(gcd):
    gcd.config()
    shutil.copy(RELEASED_JOURNAL / "journal.db", gcd.journal)
    items = restore(gcd, "ns/shop", "--dry-run")
    assert list(items) == ["shop"] and "contents were not kept" in items["shop"]["message"]


def test_a_namespace_that_the_daemon_deleted_comes_back_with_its_contents(
    api, gcd, new_namespace, unique
):
    label = unique("tenant")
    home = new_namespace(labels={label: "gone"})
    parent = api.create(bodies.config_map("parent", home, data={"k": "v"}))
    child = api.create(bodies.config_map("child", home, owners=[parent]))
    policy = {
        "name": "homes",
        "dependents": [{"kind": "Namespace", "contents": "delete"}],
        "owner": {"kind": "ClusterRole", "name": {"label": label}},
        "grace": "0s",
        "unseenGrace": "0s",
    }
    daemon = gcd.start({"policies": [policy]})
    api.wait_gone(bodies.namespace(home))
    assert daemon.stop() == 0
    assert results(restore(gcd, f"ns/{home}")) == dict.fromkeys(
        [home, "parent", "child"], "restored"
    )
    assert api.get(parent)["data"] == {"k": "v"}
    assert references(api.get(child)) == [api.get(parent)["metadata"]["uid"]]
