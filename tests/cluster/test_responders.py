"""What the chart lets its `responders` do. test_on_call.py puts it to use."""

import pytest

from tests.support.deploying import wait_allowed
from tests.support.installing import released

CONFIG = """\
mode: enforce
policies:
  - name: caches
    dependents: [{kind: ConfigMap, namespaces: [%s]}]
    owner: {kind: Service, name: {label: owner}}
    grace: 0s
    unseenGrace: 0s
    breaker: {maxDeletes: 1}
"""


@pytest.fixture
def release(plane, new_namespace, offline_gcd):
    with released(plane, new_namespace("gcd"), offline_gcd) as installed:
        yield installed


def test_a_responder_has_the_runbooks_rights_and_can_read_no_secret(api, namespace, release):
    release.install("-f", release.values_for(CONFIG % namespace, "--any-kind"))
    release.responder()

    def may(verb, resource, **attributes):
        return release.allows(release.responder_name, verb, resource, **attributes)

    home = {"namespace": release.namespace}
    assert may("get", "configmaps", name="gcd-config", **home)
    assert may("get", "leases", group="coordination.k8s.io", name="gcd", **home)
    assert may("get", "pods", subresource="log", **home)
    assert may("create", "pods", subresource="portforward", **home)
    assert may("list", "events", namespace=namespace)
    assert not may("patch", "configmaps", name="gcd-config", **home)
    assert not may("delete", "configmaps", namespace=namespace)
    for verb in ("get", "list", "watch", "create"):
        assert not may(verb, "secrets", **home)
        assert not may(verb, "pods", subresource="exec", **home)
    assert not may("get", "nodes", subresource="proxy")

    release.responder(exec=True, secrets=True, keep=True, restore=True)
    wait_allowed(api, release.responder_name, "list", "secrets")
    assert may("create", "pods", subresource="exec", **home)
    assert may("create", "configmaps", namespace=namespace)
    assert may("patch", "configmaps", namespace=namespace)
    assert not may("delete", "configmaps", namespace=namespace)
