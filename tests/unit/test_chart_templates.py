import json
import os
import re
import subprocess

import pytest

from gcd import __version__
from gcd.core.model import keys
from gcd.inspect.ttl_marks import GCD, TTL_KEYS
from gcd.policy.loader import parse_config, preset_config
from gcd.policy.preset_files import preset_names
from gcd.sandbox import binaries
from tests.support.deploying import CHART, ROOT, documents, helm


def template(check=True, **values):
    flags = [f"--set-json={key}={json.dumps(value)}" for key, value in values.items()]
    return helm("template", "release", CHART, "-n", "home", *flags, check=check)


def rendered(**values):
    bodies = documents(template(**values).stdout)
    return {(body["kind"], body["metadata"]["name"]): body for body in bodies}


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
