"""validate, schema and presets, which need no cluster."""

import json
import re
import subprocess
import sys

import pytest
from jsonschema import Draft202012Validator

from gcd.inspect.plan.suggestions import OPT_IN
from gcd.inspect.ttl_marks import TOOLS
from gcd.policy.json_schema import json_schema
from gcd.policy.loader import parse_config, preset_config
from gcd.policy.preset_files import preset_names, preset_text
from tests.support.config_schema import schema_errors
from tests.support.deploying import ROOT

EXAMPLE = ROOT / "config/example.yaml"
PAGES = [ROOT / "docs" / f"{name}.md" for name in ("configuration", "policies", "presets")]


def gcd(*arguments):
    """Run a command, and check that it loads no client library."""
    command = [sys.executable, "-X", "importtime", "-m", "gcd", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    imported = set(re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.MULTILINE))
    assert "typer" in imported
    assert not imported & {"kubernetes_asyncio", "aiohttp", "boto3", "botocore"}
    done.stderr = re.sub(r"^import time:.*\n", "", done.stderr, flags=re.MULTILINE)
    return done


def test_validate_gives_each_policy_its_mode(tmp_path):
    path = tmp_path / "gcd.yaml"
    path.write_text("mode: enforce\npolicies: [{preset: arc}, {preset: webhooks}]")
    done = gcd("validate", "-c", str(path))
    head, *rows = done.stdout.split("\n\n")
    assert done.returncode == 0
    assert head.endswith("is valid: 2 policies, 1 enforcing")
    starts = [" ".join(row.split()[:3]) for row in rows]
    assert starts == ["arc (enforce) Deletes", "webhooks (report) Would"]


def test_validate_warns_of_a_fixed_owner_name_with_no_cluster(tmp_path):
    path = tmp_path / "gcd.yaml"
    owner = "owner: {kind: Tenant.example.com, name: tenant}"
    path.write_text(f"policies: [{{name: p, objects: [{{kind: cm, selector: a}}], {owner}}}]")
    done = gcd("validate", str(path))
    assert done.returncode == 0 and done.stderr.endswith("write `name: {label: tenant}`\n")


EVERY_CAUSE = """
windows: [{cron: "0 9 * * 1-5", for: 8h, zone: Europe/Berlin}]
notify:
  - {format: slack, urlFile: slack-url}
  - {name: team-a, format: apprise, urlFile: team-a-url}
policies:
  - name: previews
    objects: [{kind: Namespace, selector: env=preview, contents: delete}]
    expire: {after: 7d}
    warn: 1d
  - name: old-jobs
    objects: [{kind: Job}]
    expire: {after: 3d, from: finished, keepNewest: 5, groupBy: metadata.labels.app}
    windows: []
  - name: by-annotation
    objects: [{kind: "*"}]
    expire: {after: {annotation: example.com/ttl}, at: {annotation: example.com/expires}}
  - name: stale-config
    objects: [{kind: ConfigMap, namespaces: ["team-*"]}]
    unused: {after: 30d}
  - {preset: statefulset-claims, unused: {scaledDown: false}, keepData: 0, windows: []}
  - {preset: finished-pods, expire: {keepNewest: 2}, despite: [controller]}
  - {name: event, objects: [{kind: Job}], expire: {at: "2027-02-25"}}
"""


def test_validate_says_what_makes_garbage_and_what_comes_then(tmp_path):
    (tmp_path / "gcd.yaml").write_text(EVERY_CAUSE)
    items = json.loads(gcd("validate", str(tmp_path / "gcd.yaml"), "-o", "json").stdout)["items"]
    assert [(item["cause"], item["when"]) for item in items] == [
        ("expire", "it expires 7d after its creation"),
        (
            "expire",
            "it expires 3d after it finishes; the newest 5 of each metadata.labels.app stay",
        ),
        ("expire", "it expires <example.com/ttl> after its creation, or at <example.com/expires>"),
        ("unused", "nothing has referred to it for 30d"),
        ("unused", "nothing has referred to it for 30d"),
        ("expire", "it expires 7d after it finishes; the newest 2 stay; despite controller"),
        ("expire", "it expires at 2027-02-25T00:00:00Z"),
    ]
    window = "window '0 9 * * 1-5' for 8h (Europe/Berlin)"
    assert items[0]["then"] == f"grace 30s; warn 1d; {window}; keep data 7d"
    assert items[1]["then"] == items[4]["then"] == "grace 30s"
    assert {item["owner"] for item in items} == {""}


def test_each_preset_with_no_mark_to_go_by_is_opt_in():
    policies = {name: preset_config([name]).policies for name in preset_names()}
    timed = {name for name, own in policies.items() if all(policy.is_timed for policy in own)}
    assert timed == {*OPT_IN, *(tool.preset for tool in TOOLS)}
    for tool in TOOLS:
        [policy] = policies[tool.preset]
        read = {
            (x.label or x.annotation, "label" if x.label else "annotation")
            for x in policy.expire.sources
        }
        assert read == {(key, carrier) for key in tool.keys for carrier in tool.carriers}
        assert policy.expire.format == tool.format


def test_validate_exits_2_with_one_line(tmp_path):
    path = tmp_path / "gcd.yaml"
    path.write_text(EXAMPLE.read_text().replace("kind: ConfigMap", "kind: ConfigMapp", 1))
    done = gcd("validate", str(path))
    assert (done.returncode, done.stdout) == (2, "")
    assert re.fullmatch(r"gcd: .*gcd\.yaml:\d+: .*did you mean ConfigMap\?.*\n", done.stderr)


def test_schema_prints_a_valid_schema():
    printed = json.loads(gcd("schema").stdout)
    Draft202012Validator.check_schema(printed)
    assert printed == json_schema()


def test_presets_lists_them_and_prints_one_that_loads():
    items = json.loads(gcd("presets", "-o", "json").stdout)["items"]
    assert [item["name"] for item in items] == preset_names()
    assert parse_config(gcd("presets", "flux").stdout) == preset_config(["flux"])


def shipped_configs():
    yield EXAMPLE.name, EXAMPLE.read_text()
    yield from ((name, preset_text(name)) for name in preset_names())
    yield "every-cause", EVERY_CAUSE
    for page in PAGES:
        blocks = re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
        yield from ((f"{page.name}-{n}", block) for n, block in enumerate(blocks))


@pytest.mark.parametrize("text", [pytest.param(text, id=name) for name, text in shipped_configs()])
def test_shipped_and_documented_configs_load_and_fit_the_schema(text):
    parse_config(text)
    assert schema_errors(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "mode: loud",
        "polices: []",
        "policies: [{preset: heml}]",
        "policies: [{name: p, objects: [{kind: Job}], expire: {from: finished}}]",
        "policies: [{name: p, objects: [{kind: Job}], expire: {after: 1d, groupBy: kind}}]",
        "policies: [{name: p, objects: [{kind: cm}], expire: {after: 1d}, unused: {after: 1d}}]",
        "policies: [{name: p, objects: [{kind: cm}], owner: gcd-labels, despite: [owner]}]",
        "policies: [{preset: hashed-config, unused: {for: 1d}}]",
        "windows: [{cron: 0 9 * * *}]",
        "policies: [{preset: helm, grace: 30}]",
        "policies: [{name: p, dependents: [{kind: cm}]}]",
        "policies: [{name: p, dependents: [{kind: cm, where: null}], owner: gcd-labels}]",
    ],
)
def test_the_schema_refuses_mistakes(text):
    assert schema_errors(text)


@pytest.mark.parametrize("flag", [["-c", "gcd.yaml"], ["--context=prod"]])
def test_a_flag_before_the_command_is_told_where_to_go(flag):
    done = gcd(*flag, "plan")
    assert done.returncode == 2
    assert f"put {flag[0].partition('=')[0]} after the command" in done.stderr
