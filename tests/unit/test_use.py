"""What counts as a use, and that garbage which uses garbage still goes."""

import pytest

from gcd.core.index.owners import KindState
from gcd.core.model import kinds
from gcd.policy.loader import preset_config
from gcd.sandbox import bodies
from tests.support.core import POLICY, Table
from tests.support.fields import at, overlay

AT_ONCE = POLICY | {"unseenGrace": "0s", "dependents": [{"kind": k} for k in ("*", "pv", "pvc")]}
GONE = {"tenant": "gone"}


def widget(name="widget", namespace="here", **extra):
    return bodies.resource("example.com/v1", "Widget", name, namespace, **extra)


def cluster_scoped(**extra):
    return bodies.resource("example.com/v1", "Tenant", "tenant", **extra)


def kept_in(user):
    """The namespaces in which a Secret named `it` stays for this user."""
    kept = set()
    for namespace in ("here", "there", "far"):
        table = Table(AT_ONCE)
        table.put(user)
        table.put(bodies.secret("it", namespace, labels=GONE))
        if table.judge()["it"].reason == "mentioned":
            kept.add(namespace)
    return kept


def survivors(*objects):
    """Delete whatever gcd would, until nothing more goes, and give the reasons of the rest."""
    table = Table(AT_ONCE)
    left = {f"{body['kind']}/{body['metadata']['name']}": table.put(body) for body in objects}
    for _ in range(3 * len(objects)):
        table.judge()
        for verdict in list(table.world.board):
            key = f"{verdict.subject.kind.partition('.')[0]}/{verdict.subject.name}"
            if verdict.outcome == "collect" and key in left:
                table.delete(left.pop(key))
    return set(left)


ANYWHERE = {"here", "there", "far"}


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        *((text, {"here"}) for text in ("it", "--key=it", "it=1", "a,it,b", "a, it", "it\n")),
        *((text, {"there"}) for text in ("there/it", "--key=a/b,there/it")),
        *((text, ANYWHERE) for text in ("$(POD_NAMESPACE)/it", "--key=$(NS)/it")),
        *((text, set()) for text in ("its", "it.there", "a/there/it", "/it", "see it", "it/")),
    ],
)
def test_which_strings_name_an_object(text, kept):
    assert kept_in(widget(spec={"value": text})) == kept


@pytest.mark.parametrize(
    ("spec", "by_namespaced", "by_cluster_scoped"),
    [
        ({"name": "it"}, {"here"}, ANYWHERE),
        ({"name": "it", "namespace": "there"}, {"here", "there"}, {"there"}),
        ({"names": ["it"], "namespace": "there"}, {"here", "there"}, {"there"}),
        ({"secretName": "it", "secretNamespace": "there"}, {"here", "there"}, {"there"}),
        (
            {"secret": "it", "secretNamespace": "there", "namespace": "far"},
            ANYWHERE,
            {"there", "far"},
        ),
        ({"ref": {"name": "it"}, "namespace": "there"}, {"here"}, ANYWHERE),
        ({"name": "it", "namespace": "{{ .team }}"}, ANYWHERE, ANYWHERE),
        ({"name": "it", "namespace": "*"}, ANYWHERE, ANYWHERE),
        ({"namespace": "it"}, set(), set()),
    ],
)
def test_where_a_bare_name_is_looked_for(spec, by_namespaced, by_cluster_scoped):
    assert kept_in(widget(spec=spec)) == by_namespaced
    assert kept_in(cluster_scoped(spec=spec)) == by_cluster_scoped


@pytest.mark.parametrize(
    "field",
    [
        "metadata.annotations.a",
        "spec.template.metadata.annotations.a",
        "spec.template.spec.containers[].command[]",
        "spec.template.spec.initContainers[].args[]",
        "spec.template.spec.initContainers[].env[].value",
    ],
)
def test_where_a_workload_may_mention(field):
    assert kept_in(overlay(bodies.deployment("web", "here"), at(field, "it"))) == {"here"}


@pytest.mark.parametrize("carrier", ["labels", "annotations"])
@pytest.mark.parametrize(
    "key",
    [
        *("meta.helm.sh/release-name", "app.kubernetes.io/instance", "argocd.argoproj.io/instance"),
        *("argocd.argoproj.io/tracking-id", "helm.toolkit.fluxcd.io/name", "olm.owner"),
        *("operator-sdk/primary-resource", "actions.github.com/scale-set-name", "gcd/owner-name"),
        *("auto-scaling-listener-name", "kaiwo.silogen.ai/managed-by", "tekton.dev/pipelineRun"),
        *("flyte.org/webhook-pod-name", "applyset.kubernetes.io/part-of"),
        *("workflows.argoproj.io/workflow", "resources.gardener.cloud/origin"),
        "tenant",  # the config's own link
    ],
)
def test_a_mark_of_ownership_is_no_mention(carrier, key):
    live = bodies.resource("example.com/v1", "Tenant", "tenant", **{carrier: {key: "it"}})
    assert kept_in(live) == set()


@pytest.mark.parametrize(
    ("group", "kept"),
    [
        ("system:authenticated", True),
        ("system:serviceaccounts", True),
        ("system:serviceaccounts:here", True),
        ("system:serviceaccounts:there", False),
        ("developers", False),
    ],
)
def test_a_binding_to_a_group_stays_while_an_account_of_it_runs(group, kept):
    binding = bodies.binding("b", bodies.cluster_role("role"), "x", labels=GONE)
    binding["subjects"] = [{"kind": "Group", "name": group}]
    assert ("ClusterRoleBinding/b" in survivors(binding, bodies.pod("pod", "here"))) is kept


def test_a_binding_stays_for_an_account_that_a_custom_resource_runs_as():
    account = bodies.service_account("deployer", "here")
    binding = bodies.binding("b", bodies.role("role", "here"), account, labels=GONE)
    assert "RoleBinding/b" in survivors(binding, widget(spec={"serviceAccountName": "deployer"}))
    assert "RoleBinding/b" not in survivors(binding, account)


def aggregating(name, member, **extra):
    rule = {"clusterRoleSelectors": [{"matchLabels": {"part-of": member}}]}
    return bodies.cluster_role(name, aggregationRule=rule, **extra)


@pytest.mark.parametrize("bound", [True, False])
def test_a_role_is_aggregated_through_another_even_in_a_circle(bound):
    member = bodies.cluster_role("member", labels=GONE | {"part-of": "middle"})
    middle = aggregating("middle", "middle", labels={"part-of": "top"})
    top = aggregating("top", "top", labels={"part-of": "middle"})
    bindings = [bodies.binding("b", top, "someone")] * bound
    assert ("ClusterRole/member" in survivors(member, middle, top, *bindings)) is bound


def release(*roles, **extra):
    """What a chart makes, with the release's name on everything."""
    account = bodies.service_account("shop", "here", labels=GONE)
    rules = [bodies.rule([""], ["secrets"], ["get"]) | {"resourceNames": ["shop"]}]
    made = [bodies.role(name, "here", labels=GONE, rules=rules) for name in roles]
    spec = bodies.pod_spec(secrets=["shop"], serviceAccountName="shop")
    return [
        *(account, bodies.secret("shop", "here", labels=GONE), *made),
        *(bodies.binding(r["metadata"]["name"], r, account, labels=GONE, **extra) for r in made),
        bodies.deployment("shop", "here", spec, labels=GONE),
    ]


def with_token():
    of_account = {"kubernetes.io/service-account.name": "shop"}
    token = bodies.secret("token", "here", labels=GONE, annotations=of_account)
    account, *rest = release("shop")
    return [account | {"secrets": [{"name": "token"}]}, token, *rest]


GARBAGE = {
    "a Role that names a Secret with its account's name": lambda: release("shop"),
    "two such Roles": lambda: release("shop", "shop-leader"),
    "bindings annotated with their account's name": lambda: release(
        "shop", "shop-leader", annotations={"example.com/app": "shop"}
    ),
    "an account and its token": with_token,
    "objects with one annotation": lambda: [
        make("shop", "here", labels=GONE, annotations={"example.com/app": "shop"})
        for make in (bodies.secret, bodies.config_map, bodies.service, bodies.deployment)
    ],
    "a volume annotated with its claim's name": lambda: [
        bodies.pv("volume", labels=GONE, annotations={"example.com/for": "data"}),
        bodies.pvc("data", "here", "volume", labels=GONE),
    ],
}


@pytest.mark.parametrize("case", GARBAGE)
def test_garbage_that_mentions_itself_still_goes(case):
    assert survivors(*GARBAGE[case]()) == set()


def test_one_outsider_keeps_the_whole_chain_of_an_account():
    pod = bodies.pod("outsider", "here", spec={"serviceAccountName": "shop"})
    assert survivors(*release("shop"), pod) == {
        *("Pod/outsider", "ServiceAccount/shop", "RoleBinding/shop", "Role/shop", "Secret/shop")
    }


def test_a_role_that_stays_does_not_keep_its_own_binding():
    account, secret, role, binding, _ = release("shop")
    del role["metadata"]["labels"]
    assert "RoleBinding/shop" not in survivors(account, secret, role, binding)


def test_an_owner_reference_keeps_only_while_it_names_a_live_custom_resource():
    table = Table(AT_ONCE)
    owner = table.put(widget())
    table.put(bodies.secret("it", "here", labels=GONE, owners=[owner]))
    assert table.judge()["it"].reason == "mentioned"
    table.delete(owner)
    table.put(widget())
    assert table.judge()["it"].outcome == "collect"


def test_a_policys_own_row_keeps_a_kind_that_no_mention_can():
    use = {"user": "Widget", "kind": "Deployment", "name": "spec.workloadRef.name"}
    for uses, reason in (([], "owner-gone"), ([use], "in-use")):
        table = Table(AT_ONCE | {"uses": uses})
        table.put(widget(spec={"workloadRef": {"kind": "Deployment", "name": "web"}}))
        table.put(bodies.deployment("web", "here", labels=GONE))
        assert table.judge()["web"].reason == reason


@pytest.mark.parametrize("user", ["HTTPRoute", "Gateway", "GatewayClass"])
def test_a_custom_resource_waits_while_a_kind_of_gateway_api_is_unreadable(user):
    table = Table(AT_ONCE)
    table.put(widget(labels=GONE))
    table.index.set_kind(f"{user}.{kinds.GATEWAY_GROUP}", KindState("failing", forbidden=True))
    assert table.judge()["widget"].reason == "use-unknown"


@pytest.mark.parametrize(
    ("labels", "reason"),
    [
        (GONE, "owner-gone"),
        ({}, "in-use"),
        ({"tenant": "another"}, "in-use"),
        (GONE | {"gcd/keep": "true"}, "in-use"),
    ],
)
def test_a_service_does_not_wait_for_a_webhook_that_waits_only_for_it(labels, reason):
    table = Table(AT_ONCE, *preset_config(["webhooks"]).policies)
    table.put(bodies.service("hook", "here", labels=GONE))
    hook = bodies.webhook("a.example.com", ("hook", "here"))
    table.put(bodies.webhook_configuration("hooks", hook, labels=labels))
    assert table.judge()["hook"].reason == reason
