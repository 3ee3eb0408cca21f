import json
import os
import re
import runpy
import subprocess

import pytest

from gcd import __version__
from gcd.core.model import keys
from gcd.core.model.catalog import Catalog
from gcd.core.rules import Rules
from gcd.inspect.config.rights import Rights
from gcd.inspect.ttl_marks import GCD, TTL_KEYS
from gcd.policy.errors import ConfigError
from gcd.policy.loader import parse_config, preset_config
from gcd.policy.preset_files import preset_names, preset_text
from gcd.sandbox import binaries
from tests.released.upgrade import RELEASES
from tests.support.deploying import CHART, ROOT, documents, rendered, template


def test_the_manifests_are_what_the_chart_renders(tmp_path):
    env = {**os.environ, "HELM": str(binaries.tool("helm"))}
    subprocess.run([ROOT / "config/render-manifests.sh", tmp_path], env=env, check=True)
    fresh = {path.name: documents(path.read_text()) for path in tmp_path.iterdir()}
    kept = {path.name: documents(path.read_text()) for path in ROOT.glob("config/manifests/*")}
    del kept["kustomization.yaml"]
    assert kept == fresh, "run config/render-manifests.sh"


def test_the_default_rights_are_those_of_the_default_config(offline_gcd, tmp_path):
    (values,) = documents((CHART / "values.yaml").read_text())
    (tmp_path / "gcd.yaml").write_text(values["config"])
    done = offline_gcd.run("rbac", "-c", tmp_path / "gcd.yaml", "-o", "values")
    (printed,) = documents(done.stdout)
    assert printed["config"] == values["config"]
    assert printed["rbac"].items() <= values["rbac"].items()
    assert not parse_config(values["config"]).writes
    assert documents((CHART / "Chart.yaml").read_text())[0]["appVersion"] == __version__


def test_everything_is_labelled_and_the_state_is_never_templated():
    objects = rendered(
        config="instance: {name: mine}",
        replicas=2,
        journal={"s3": {"bucket": "b", "region": "eu-west-1"}},
        admission={"enabled": True},
        responders=[{"kind": "Group", "name": "on-call"}],
    )
    assert {body["metadata"]["labels"][keys.APP_NAME] for body in objects.values()} == {"gcd"}
    assert [name for kind, name in objects if kind in ("ConfigMap", "Lease")] == ["mine-config"]
    assert not any(kind == "PersistentVolumeClaim" for kind, _ in objects)
    journal = parse_config(objects["ConfigMap", "mine-config"]["data"]["config.yaml"]).journal
    assert (journal.path, journal.s3.bucket, journal.s3.region) == (None, "b", "eu-west-1")


def test_the_configs_text_reaches_gcd_unchanged():
    text = "policies:\n- name: a\n  dependents: [{kind: Secret}]\n"
    text += "  owner: {kind: Service, matchLabels: {version: 1.10, country: no}}  # {{ a }}\n"
    assert rendered(config=text)["ConfigMap", "gcd-config"]["data"]["config.yaml"].startswith(text)


def test_a_tag_of_digits_stays_as_written():
    pod = rendered(image={"tag": 20260131})["Deployment", "gcd"]["spec"]["template"]
    assert pod["spec"]["containers"][0]["image"] == "kube-gcd:20260131"


def test_every_opt_out_is_guarded_by_default():
    (values,) = documents((CHART / "values.yaml").read_text())
    assert {*keys.OPT_OUT_KEYS, keys.VELERO_RESTORE} <= set(values["admission"]["keepKeys"])


def test_every_tools_ttl_is_guarded_by_default():
    (values,) = documents((CHART / "values.yaml").read_text())
    guarded = {*GCD.keys, *values["admission"]["ttlKeys"], *values["admission"]["linkKeys"]}
    assert guarded == TTL_KEYS.keys()


def test_values_from_before_the_newer_keys_still_render():
    objects = rendered(notify=None, admission={"enabled": True, "ttlKeys": None})
    assert "gcd/ttl" in json.dumps(objects["ValidatingAdmissionPolicy", "gcd.home.guard-links"])


def test_a_receivers_url_is_a_file_beside_the_config():
    config = "notify: [{name: a, format: apprise, urlFile: a-url}]"
    objects = rendered(config=config, notify={"existingSecret": "urls"})
    volume = objects["Deployment", "gcd"]["spec"]["template"]["spec"]["volumes"][0]
    sources = [{"configMap": {"name": "gcd-config"}}, {"secret": {"name": "urls"}}]
    assert (volume["name"], volume["projected"]["sources"]) == ("config", sources)


def test_the_notes_know_the_presets_that_look_for_unused_objects():
    listed = re.search(
        r"\$presets := list (.*) -}}", (CHART / "templates/_helpers.tpl").read_text()
    )
    unused = [n for n in preset_names() if any(p.unused for p in preset_config([n]).policies)]
    assert sorted(listed[1].replace('"', "").split()) == unused


def test_only_a_key_that_needs_a_restart_rolls_the_pod():
    def pod(config):
        return rendered(config=config)["Deployment", "gcd"]["spec"]["template"]

    assert pod("mode: report") == pod("mode: enforce") != pod("limits: {workers: 4}")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replicas": 2}, "set journal.s3.bucket"),
        ({"journal": {"s3": {"bucket": "b"}, "claim": {"existing": "c"}}}, "not both"),
        (
            {"journal": {"s3": {"bucket": "b"}}, "config": "instance: {leaderElection: false}"},
            "leave instance.leaderElection on",
        ),
        ({"config": "journal: {path: /tmp/j}"}, "remove journal from config"),
        ({"config": "instance: {namespace: other}"}, "remove instance.namespace"),
        ({"config": '{"mode": "report"}'}, "block style"),
        ({"config": "mode: [report"}, "config is not YAML"),
        ({"config": "notify: [{urlFile: slack-url}]"}, "set notify.existingSecret"),
        ({"replicaCount": 2}, "replicaCount"),
    ],
)
def test_a_bad_mix_of_values_is_refused(values, cause):
    done = template(check=False, **values)
    assert done.returncode
    assert cause in done.stderr


def test_the_charts_keys_are_those_of_gcds_schema(capsys):
    runpy.run_path(str(ROOT / "config/render-config-keys.py"), run_name="__main__")
    fresh = capsys.readouterr().out
    assert (CHART / "config-keys.json").read_text() == fresh, "see config/render-config-keys.py"


OWN = "name: a, dependents: [{kind: Secret, selector: a}]"


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("polices: []", 'config has the unknown key "polices"'),
        ("policies: [{preset: helm, grce: 5s}]", 'config.policies[0] has the unknown key "grce"'),
        (f"policies: [{{{OWN}, owner: gcd-labels, namespaces: [a]}}]", '"namespaces"'),
        (
            f"policies: [{{{OWN}, owner: {{anyOf: [{{kind: Pod, name: {{lable: a}}}}]}}}}]",
            'policies[0].owner.anyOf[0].name has the unknown key "lable"; choose from annotation,',
        ),
        ("x-a: &a {grce: 5s}\nPolicies: [{<<: *a, preset: helm}]", '"grce"'),
    ],
)
def test_a_key_that_gcd_would_refuse_is_refused(config, cause):
    with pytest.raises(ConfigError, match="unknown key"):
        parse_config(config)
    assert cause in template(check=False, config=config).stderr


def test_the_keys_that_gcd_takes_are_taken():
    (example,) = documents((ROOT / "config/example.yaml").read_text())
    (released,) = documents((RELEASES[0] / "config.yaml").read_text())
    policies = [
        policy for name in preset_names() for policy in documents(preset_text(name))[0]["policies"]
    ]
    policies += [*example["policies"], *released["policies"]]
    template(config=f"policies: {json.dumps(policies)}")
    spelled_otherwise = (
        "\ufeffX-Shared: &shared {Unseen_Grace: 1h}\r\nMODE: Enforce\r\nPolicies:\r\n"
        "- {<<: *shared, Preset: helm, exclude-namespaces: [a], note: }\r\n"
        f"- {{{OWN}, owner: {{kind: Pod, match labels: {{yes: a, 1: {{Label: b}}}}}}}}\r\n"
    )
    assert parse_config(spelled_otherwise).writes
    assert rendered(config=spelled_otherwise)["Role", "gcd"]["rules"]


@pytest.mark.parametrize(
    "config",
    [
        "mode: enforce",
        "policies: [{preset: helm, mode: enforce}]",
        "mode: enforce\npolicies: [{preset: helm, mode: report}]",
        "policies: [{preset: helm}]",
    ],
)
def test_only_a_config_that_enforces_is_given_its_lease_and_state(config):
    rules = rendered(config=config)["Role", "gcd"]["rules"]
    needed = Rights(Rules(parse_config(config), Catalog())).home_rules()
    assert [rule for rule in rules if rule["resources"] != ["events"]] == needed


def test_a_service_monitor_is_optional_and_finds_the_metrics():
    assert ("ServiceMonitor", "gcd") not in rendered(serviceMonitor=None)
    objects = rendered(serviceMonitor={"enabled": True, "labels": {"release": "prometheus"}})
    monitor, service = objects["ServiceMonitor", "gcd"], objects["Service", "gcd-metrics"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert monitor["spec"]["selector"]["matchLabels"] == service["metadata"]["labels"]
    (endpoint,) = monitor["spec"]["endpoints"]
    assert [endpoint["port"]] == [port["name"] for port in service["spec"]["ports"]]
    assert endpoint["relabelings"][0]["replacement"] == "gcd/home/gcd"
