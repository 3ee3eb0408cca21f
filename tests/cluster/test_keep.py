"""`gcd keep` against the real API server."""

import time

import pytest

from gcd.cli.commands.keep import keep
from gcd.cli.errors import CommandError
from gcd.core.model.objects import parse_time
from gcd.inspect.shell import Shell
from gcd.ports.cluster import ClusterError
from gcd.sandbox import bodies
from tests.support.host import on_a_host

UNTIL = "gcd/keep-until"
FAR = "2999-01-01T00:00:00Z"


@pytest.fixture
def run(proxy, namespace, capsys):
    def keep_here(*words, **flags):
        keep(Shell(str(proxy.kubeconfig)), *words, **{"namespace": namespace} | flags)
        return "".join(capsys.readouterr())

    return keep_here


def marks(api, body):
    metadata = api.get(body)["metadata"]
    return metadata.get("labels", {}) | metadata.get("annotations", {})


def test_it_needs_no_config_and_goes_by_the_servers_clock(api, gcd, namespace):
    cache = api.create(bodies.config_map("cache", namespace))
    behind = on_a_host(gcd, clock=-86400)
    done = gcd.run("keep", "cm", "cache", "-n", namespace, "--for", "7d", env=behind)
    until = marks(api, cache)[UNTIL]
    assert done.stdout == f"ConfigMap/{namespace}/cache is now kept until {until}\n"
    assert -120 < parse_time(until) - time.time() - 7 * 86400 <= 2


def test_a_later_keep_is_shortened_only_when_asked(api, proxy, namespace, run):
    later = [
        bodies.config_map("dated", namespace, annotations={UNTIL: FAR}),
        bodies.config_map("labelled", namespace, labels={UNTIL: FAR[:10]}),
        bodies.config_map("unreadable", namespace, annotations={UNTIL: "never\x1b[2J"}),
        bodies.config_map("always", namespace, labels={"gcd/keep": "yes"}),
    ]
    for body in map(api.create, later):
        target = f"cm/{body['metadata']['name']}"
        said = run(target, duration="1h")
        assert "nothing was changed" in said and "--for=1h --shorten" in said
        assert "\x1b" not in said and api.get(body) == body
        assert "(it was kept " in run(target, duration="1h", shorten=True)
        assert list(marks(api, body)) == [UNTIL]
        assert parse_time(marks(api, body)[UNTIL]) <= time.time() + 3602

    proxy.on("PATCH", times=1).before(
        lambda _: api.patch(body, {"metadata": {"annotations": {UNTIL: FAR}}})
    )
    assert "nothing was changed" in run(target, duration="2h") and marks(api, body) == {UNTIL: FAR}


def test_with_no_time_it_keeps_for_good_until_that_is_ended(api, namespace, run):
    other = {"helm.sh/resource-policy": "keep"}
    cache = api.create(bodies.config_map("cache", namespace, annotations=other))
    assert "would be kept for good" in run("cm/cache", dry_run=True) and api.get(cache) == cache
    assert "--for=0 --shorten" in run("cm/cache")
    assert marks(api, cache) == other | {"gcd/keep": "true"}
    said = run("cm/cache", duration="0", shorten=True)
    assert "no longer kept" in said and "helm.sh/resource-policy" in said
    assert marks(api, cache) == other


def test_bad_input_changes_nothing(api, proxy, namespace, run):
    api.delete(api.create(bodies.config_map("leaving", namespace, finalizers=["x.io/y"])))
    for words, flags, cause in [
        (["cm/a"], {"duration": "7"}, "not a duration"),
        (["cm/a"], {"duration": ""}, "not a duration"),
        (["cm/a"], {"duration": "0"}, "add --shorten"),
        (["cm/a"], {"shorten": True}, "needs --for"),
        (["cm/a", "cm/b"], {}, "one object"),
        (["cm"], {}, "not KIND/NAME"),
        (["cm/elsewhere/a"], {}, "-n says"),
        (["cm/a"], {}, f"gcd restore ConfigMap/{namespace}/a"),
        (["cm/leaving"], {}, "being deleted"),
    ]:
        with pytest.raises((CommandError, ClusterError), match=cause):
            run(*words, **flags)
    assert not proxy.seen("PATCH")
