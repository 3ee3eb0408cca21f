"""validate, schema and presets, which need no cluster."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from gcd.policy.json_schema import json_schema
from gcd.policy.loader import parse_config, preset_config
from gcd.policy.preset_files import preset_names, preset_text

ROOT = Path(__file__).parents[2]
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


def schema_errors(text):
    document = YAML(typ="safe", pure=True).load(text)
    return [error.message for error in Draft202012Validator(json_schema()).iter_errors(document)]


def test_validate_gives_each_policy_its_mode(tmp_path):
    path = tmp_path / "gcd.yaml"
    path.write_text("mode: enforce\npolicies: [{preset: arc}, {preset: webhooks}]")
    done = gcd("validate", "-c", str(path))
    head, _, *rows = done.stdout.splitlines()
    assert done.returncode == 0
    assert head.endswith("is valid: 2 policies, 1 enforcing")
    assert [row.split()[:2] for row in rows] == [["arc", "enforce"], ["webhooks", "report"]]


def test_validate_exits_2_with_one_line(tmp_path):
    path = tmp_path / "gcd.yaml"
    path.write_text(EXAMPLE.read_text().replace("kind: ConfigMap", "kind: ConfigMapp"))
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
    yield from ((path.name, path.read_text()) for path in sorted(EXAMPLE.parent.glob("*.yaml")))
    yield from ((name, preset_text(name)) for name in preset_names())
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
