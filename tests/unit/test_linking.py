import itertools

import pytest

from gcd.core.model.objects import Meta, Object
from gcd.core.model.refs import Ref
from gcd.inspect.link_labels import link_changes, link_metadata, other_link, with_changes
from gcd.policy.selector import is_label_value
from gcd.sandbox import bodies
from tests.support.core import POLICY, Table

LONG_KIND = "Widget." + "long." * 12 + "example.com"
OWNERS = [
    (Ref("Secret", "a", "app"), ""),
    (Ref("Secret", "b", "x" * 64), "uid-1"),
    (Ref("ClusterRole.rbac.authorization.k8s.io", "", "system:viewer"), ""),
    (Ref(LONG_KIND, "a", "x" * 63), "odd:uid"),
]


def test_what_is_no_label_value_becomes_an_annotation():
    assert link_metadata(Ref(LONG_KIND, "", "system:viewer")) == (
        {"gcd/owner-kind": "see-annotation"},
        {"gcd/owner-kind": LONG_KIND, "gcd/owner-name": "system:viewer"},
    )


@pytest.mark.parametrize(("old", "new"), list(itertools.permutations(OWNERS, 2)))
def test_relinking_leaves_no_trace_of_the_old_owner(old, new):
    dependent = Object.of({"metadata": {"name": "d", "labels": {"app": "x"}}})
    for owner in (old, new):
        dependent = with_changes(dependent, link_changes(dependent.metadata, *owner))
    meta = dependent.metadata
    labels, annotations = link_metadata(*new)
    assert (meta.labels, meta.annotations or {}) == ({"app": "x", **labels}, annotations)
    assert all(map(is_label_value, labels.values()))
    assert link_changes(meta, *new) == {}
    assert not other_link(meta, *new)
    assert other_link(meta, *old)


def test_a_link_with_no_namespace_means_the_dependents_own():
    meta = Meta(namespace="a", labels={"gcd/owner-kind": "Secret", "gcd/owner-name": "app"})
    assert not other_link(meta, Ref("Secret", "a", "app"), "uid")
    assert other_link(meta, Ref("Secret", "b", "app"), "uid") == "Secret/a/app"


def test_a_label_and_an_annotation_that_disagree_are_another_link():
    meta = Meta(labels={"gcd/owner-name": "app"}, annotations={"gcd/owner-name": "old"})
    assert other_link(meta, Ref("Node", "", "app"), "uid")


def test_a_name_that_disagrees_with_itself_holds_an_object_even_with_no_kind_label():
    by_labels = {"name": "labels", "dependents": [{"kind": "ConfigMap"}], "owner": "gcd-labels"}
    table = Table(POLICY | {"grace": "0s", "unseenGrace": "0s"}, by_labels)
    labels, annotations = {"tenant": "gone", "gcd/owner-name": "a"}, {"gcd/owner-name": "b"}
    table.put(bodies.config_map("odd", "shared", labels=labels, annotations=annotations))
    assert table.judge()["odd"].reason == "malformed-link"
