import pytest

from gcd.sandbox import bodies
from tests.support.doctor import in_process


@pytest.fixture
def gcd(gcd, monkeypatch, capsys):
    return in_process(gcd, monkeypatch, capsys)


def link_of(api, body):
    metadata = api.get(body)["metadata"]
    return metadata.get("labels", {}), metadata.get("annotations", {})


def test_link_and_relink(api, namespace, new_namespace, gcd):
    elsewhere, long = new_namespace(), "x" * 100
    first = api.create(bodies.secret(long, elsewhere))
    api.create(bodies.secret("short", namespace))
    dependent = api.create(bodies.config_map("cache", namespace))
    command = ("link", "cm", "cache", "-n", namespace, "--owner")
    to_first = (*command, f"secret/{long}", "--owner-namespace", elsewhere, "--uid")

    shown = gcd.run(*to_first, "--dry-run")
    assert f"+ annotation gcd/owner-name: {long}" in shown.stdout
    assert "dependents: [{kind: ConfigMap}], owner: gcd-labels" in shown.stderr
    assert api.get(dependent) == dependent

    assert gcd.run(*to_first).returncode == 0
    labels = {"gcd/owner-kind": "Secret", "gcd/owner-namespace": elsewhere}
    linked = (labels | {"gcd/owner-uid": first["metadata"]["uid"]}, {"gcd/owner-name": long})
    assert link_of(api, dependent) == linked

    refused = gcd.run(*command, "secret/short")
    assert (refused.returncode, "--overwrite" in refused.stderr) == (1, True)
    assert link_of(api, dependent) == linked

    assert gcd.run(*command, "secret/short", "--overwrite").returncode == 0
    labels |= {"gcd/owner-namespace": namespace, "gcd/owner-name": "short"}
    assert link_of(api, dependent) == (labels, {})


def test_an_owner_may_be_two_words_only_where_that_has_one_meaning(api, namespace, gcd):
    api.create(bodies.secret("app", namespace))
    api.create(bodies.config_map("cache", namespace))
    for words in ("cm/cache --owner secret app", "--owner secret app cm/cache"):
        done = gcd.run("link", *words.split(), "-n", namespace, "--dry-run")
        assert f"would be linked to Secret/{namespace}/app" in done.stdout
    assert gcd.run("link", "cm", "cache", "--owner", "secret", "app").returncode == 2


def test_link_refuses_a_missing_owner_and_the_object_itself(api, namespace, gcd):
    dependent = api.create(bodies.config_map("cache", namespace))
    for owner, status, cause in [("secret/no", 1, "does not exist"), ("cm/cache", 2, "own owner")]:
        done = gcd.run("link", f"ConfigMap/{namespace}/cache", "--owner", owner)
        assert (done.returncode, cause in done.stderr) == (status, True)
    assert api.get(dependent) == dependent


def test_link_does_not_replace_a_link_made_meanwhile(api, namespace, proxy, gcd):
    api.create(bodies.secret("app", namespace))
    dependent = api.create(bodies.config_map("cache", namespace))
    rival = {"gcd/owner-kind": "Secret", "gcd/owner-name": "rival"}
    proxy.on("PATCH", times=1).before(
        lambda _: api.patch(dependent, {"metadata": {"labels": rival}})
    )
    done = gcd.run(
        "link", "cm/cache", "-n", namespace, "--owner=secret/app", kubeconfig=proxy.kubeconfig
    )
    assert "already linked to Secret/" in done.stderr
    assert link_of(api, dependent) == (rival, {})


def test_link_warns_unless_a_policy_follows_it(api, namespace, gcd):
    api.create(bodies.secret("app", namespace))
    api.create(bodies.config_map("covered", namespace, data={"cache": "yes"}))
    api.create(bodies.config_map("bare", namespace, labels={"app": "app"}))
    caches = {"kind": "ConfigMap", "where": "data.cache"}
    by_app = {"kind": "Secret", "name": {"label": "app"}}
    policies = [
        {"name": "linked", "dependents": [caches], "owner": "gcd-labels"},
        {"name": "other", "dependents": [{"kind": "ConfigMap"}], "owner": by_app},
    ]
    config = gcd.config({"policies": policies})
    command = ("-n", namespace, "--owner=secret/app")
    covered = gcd.run("link", "cm/covered", *command, config=config)
    assert (covered.returncode, covered.stderr) == (0, "")
    assert "no policy in" in gcd.run("link", "cm/bare", *command, config=config).stderr


def test_an_owner_that_rollouts_replace_gets_a_warning(api, namespace, gcd):
    api.create_many([bodies.pod("app", namespace), bodies.config_map("cache", namespace)])
    done = gcd.run("link", "cm/cache", "--owner", "pod/app", "-n", namespace, "--dry-run")
    assert "a rollout replaces" in done.stderr
