"""What `validate` says of a policy, and the forms that a config may take."""

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from gcd.inspect.config.likely_mistakes import suspected_slips
from gcd.policy.errors import ConfigError
from gcd.policy.expression import expression
from gcd.policy.json_schema import json_schema
from gcd.policy.loader import parse_config, preset_config
from gcd.policy.preset_files import preset_names
from gcd.policy.published import publishable, read_published
from gcd.policy.sentence import sentence

MAPS = "dependents: [{kind: cm}]"
OWNED = "owner: {kind: Tenant.example.com, name: {label: tenant}}"
SENTENCES = {
    f"{MAPS}, {OWNED}": "Deletes each ConfigMap, 30s after the Tenant named in its label tenant is "
    "gone (1h if gcd never saw that owner).",
    "mode: report, dependents: [{kind: cm, selector: a=b}, {kind: sa, selector: a=b}], grace: 0, "
    "unseenGrace: 0, owner: {kind: Tenant.example.com, name: tenant}": "Would delete each "
    'ConfigMap and ServiceAccount labelled a=b, as soon as the one Tenant that is called "tenant" '
    "is gone.",
    "dependents: [{kind: ClusterRole, excludeNamespaces: [ops]}], when: terminating, grace: 1h, "
    "owner: {kind: deploy, namespace: ops, name: {annotation: a}}": "Deletes each ClusterRole "
    "outside ops (wherever its owner is), 1h after the Deployment in the namespace ops named in "
    "its annotation a is gone or being deleted.",
    "preset: helm, excludeNamespaces: [old]": "Deletes each object of any kind labelled "
    "app.kubernetes.io/managed-by=Helm outside old (unless its owner was there) that passes the "
    "policy's `where`, 30s after its Helm release is gone (only with an approval if gcd never saw "
    "that owner), with an approval if its app is still running.",
    "objects: [{kind: ns, selector: env=pr, contents: delete}], expire: {after: 7d}, warn: 1d": (
        "Deletes each Namespace (with all that is in it) labelled env=pr, 7d after its creation, "
        "with a warning 1d before, and keeps a claim's data for 7d."
    ),
    "objects: [{kind: Job}], expire: {after: 3d, from: finished, keepNewest: 5}": "Deletes each "
    "Job, 3d after it finishes, but keeps the newest 5.",
    "objects: [{kind: cm, namespaces: [a, b]}], unused: {after: 30d}, despite: [gitops]": "Deletes "
    "each ConfigMap in a or b, once nothing has referred to it for 30d, even if a GitOps tool has "
    "it.",
    "volumes: {collect: {released: 1h}, snapshot: false}": "Deletes each ebs disk that this "
    "cluster has leaked, once it has been released with Delete for 1h, with no snapshot.",
    "volumes: {}": "Lists each ebs disk that this cluster has leaked, and deletes none.",
    "volumes: {provider: csi, drivers: [a.io], collect: {retained: 30d}}": "Deletes each "
    "PersistentVolume of a.io that is Released with Retain, once it has been so for 30d, through "
    "its driver and with no snapshot.",
    "loadBalancers: {clusterName: prod, after: 0}": "Deletes each aws load balancer of the cluster "
    "prod whose Service, Ingress or Gateway is gone, once that has lasted 0s.",
}


def text_of(keys):
    return f"mode: enforce\npolicies:\n- {{name: p, {keys}}}"


def config(keys):
    return parse_config(text_of(keys), "gcd.yaml")


def fault(keys):
    with pytest.raises(ConfigError) as raised:
        config(keys)
    return str(raised.value)


@pytest.mark.parametrize("keys", SENTENCES)
def test_each_sort_of_policy_has_its_sentence(keys):
    loaded = config(keys)
    assert sentence(loaded.policies[0], loaded) == SENTENCES[keys]


def test_each_preset_is_one_short_sentence_and_no_suspect():
    shipped = preset_config(preset_names())
    said = [sentence(policy, shipped) for policy in shipped.policies]
    assert len(set(said)) == len(said)
    assert [each for each in said if ". " in each or "None" in each or len(each) > 450] == []
    assert list(suspected_slips(shipped)) == []


@pytest.mark.parametrize(
    ("selector", "name", "meant"),
    [
        ("a=b", "shop", "shop"),
        ("a=b", "shop-name", "shop-name"),
        ("a=b", "team", "team"),
        ("example.com/client", "client", "example.com/client"),
        ("a=b", "acme", None),
    ],
)
def test_with_no_cluster_a_fixed_name_is_suspect_if_it_reads_like_a_label(selector, name, meant):
    keys = (
        f"dependents: [{{kind: cm, selector: {selector}}}], owner: {{kind: Shop.x, name: {name}}}"
    )
    advice = [slip.rpartition("write ")[2] for slip in suspected_slips(config(keys))]
    assert advice == [f"`name: {{label: {meant}}}`"] * bool(meant)


LABEL_SELECTOR = (
    "{matchLabels: {a: 1.10}, matchExpressions: [{key: b, operator: In, values: [x, y]}, "
    "{key: c, operator: NotIn, values: [z]}, {key: d, operator: Exists}, "
    "{key: e, operator: DoesNotExist}]}"
)


def test_kubernetes_selector_form_means_what_kubectls_does():
    keys = f"dependents: [{{kind: cm, selector: {LABEL_SELECTOR}}}], {OWNED}"
    loaded = config(keys)
    assert loaded.policies[0].dependents[0].selector == "a=1.10,b in (x,y),c!=z,d,!e"
    assert read_published(publishable(loaded), "state").policies == loaded.policies
    check, yaml = Draft202012Validator(json_schema()), YAML(typ="safe", pure=True)
    quoted = text_of(keys).replace("1.10", '"1.10"')
    assert check.is_valid(yaml.load(quoted))
    assert not check.is_valid(yaml.load(quoted.replace("Exists", "Is")))


def test_a_preset_keeps_its_own_selector_beside_one_in_that_form():
    [helm] = config("preset: helm, objects: [{kind: cm, selector: {matchLabels: {a: b}}}]").policies
    assert helm.dependents[0].selector == "app.kubernetes.io/managed-by=Helm,a=b"


@pytest.mark.parametrize(
    ("entry", "ending"),
    [
        ("selector: {}", "would match everything; fill it in or remove it"),
        ("selector: {matchLabels: {}}", "would match everything; fill it in or remove it"),
        ("selector: {matchLabels: , a: b}", "matchLabels is blank; fill it in or remove it"),
        ("selector: {matchLabels: {a: 'b,c'}}", "'b,c' is not a label value"),
        ("selector: {matchLabel: {a: b}}", "did you mean matchLabels?"),
        ("selector: {matchExpressions: [{key: a, operator: In}]}", "as in values: [a, b]"),
        ("selector: {a: b}", "write selector: a=b, or selector: {matchLabels: {a: b}}"),
        ("selector: [a=b]", "write it like this: tier=cache,!pinned"),
        ("matchLabels: {a: b}", "write it like this: selector: {matchLabels: {tier: cache}}"),
        ("namespaces: team-a", 'write it like this: ["team-a"]'),
        ("where: a == 1", "write a == `1`"),
    ],
)
def test_a_wrong_form_gets_one_line_with_the_right_one(entry, ending):
    [line] = fault(f"dependents: [{{kind: cm, {entry}}}], {OWNED}").splitlines()
    assert line.startswith("gcd.yaml:3: ") and line.endswith(ending)


@pytest.mark.parametrize(
    ("keys", "form"),
    [
        (f"dependents: [ConfigMap], {OWNED}", "{kind: ConfigMap}"),
        (f"{MAPS}, owner: Tenant", "{kind: Namespace, name: {label: team}}"),
        (f"{MAPS}, expire: 7d", "{after: 7d}"),
    ],
)
def test_a_word_in_place_of_a_section_shows_the_section(keys, form):
    assert fault(keys).endswith(f"write it like this: {form}")


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("spec.replicas > 0", "spec.replicas > `0`"),
        ("type = 'a = 1'", "type == 'a = 1'"),
        ("a == 1 and not spec.b or c != true", "a == `1` && !(spec.b) || c != `true`"),
        ("{.spec.paused}", "spec.paused"),
        ("metadata.name == my-app", "metadata.name == 'my-app'"),
        ("metadata.labels.example.com/tier", 'metadata.labels."example.com/tier"'),
        ("metadata.labels['a-b'] == 'c'", "metadata.labels.\"a-b\" == 'c'"),
        ("type in ('a', 'b')", "contains(['a', 'b'], type)"),
    ],
)
def test_a_condition_in_another_language_is_put_into_jmespath(wrong, right):
    with pytest.raises(ValueError) as raised:
        expression(wrong)
    assert str(raised.value).endswith(f"; write {right}")
    assert expression(right).text == right


def test_a_condition_past_repair_gets_an_example_that_works():
    with pytest.raises(ValueError) as raised:
        expression("a =~ (")
    example = expression(str(raised.value).partition("looks like this: ")[2])
    body = {"spec": {"replicas": 0}, "metadata": {"labels": {"example.com/tier": "cache"}}}
    assert example.holds(body)
