"""The shipped alert rules and dashboard, against promtool and a running gcd."""

import json
import os
import re
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from gcd.sandbox.waiting import wait_until
from gcd.telemetry.metrics import METRICS
from tests.support import promtool as finder
from tests.support.deploying import ROOT
from tests.support.receivers import Scrape
from tests.support.scene import Scene

FOLDER = ROOT / "config" / "monitoring"
RULES = YAML(typ="safe", pure=True).load(FOLDER / "alerts.yaml")["groups"][0]["rules"]
DASHBOARD = json.loads((FOLDER / "dashboard.json").read_text())
PANEL_QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
FROM_PROMETHEUS = {"job", "instance"}


@pytest.fixture(scope="module")
def promtool():
    try:
        path = finder.promtool()
    except finder.UnavailableError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))

    def run(*args):
        done = subprocess.run([path, *args], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_each_alert_fires_when_it_should_and_no_sooner(promtool):
    assert f"{len(RULES)} rules found" in promtool("check", "rules", FOLDER / "alerts.yaml")
    assert "SUCCESS" in promtool("test", "rules", FOLDER / "alerts_test.yaml")


def test_the_dashboards_queries_parse(promtool, tmp_path):
    rules = [
        {"record": f"panel_{number}", "expr": re.sub(r"\$__\w+", "5m", query)}
        for number, query in enumerate(PANEL_QUERIES)
    ]
    path = tmp_path / "panels.yaml"
    path.write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    assert f"{len(rules)} rules found" in promtool("check", "rules", path)


def test_each_alert_has_a_test_and_a_runbook_entry():
    alerts = {rule["alert"] for rule in RULES}
    tests = YAML(typ="safe", pure=True).load(FOLDER / "alerts_test.yaml")["tests"]
    checks = [check for test in tests for check in test["alert_rule_test"]]
    assert {check["alertname"] for check in checks if check["exp_alerts"]} == alerts
    runbook = (ROOT / "docs" / "runbook.md").read_text()
    assert set(re.findall(r"^## (Gcd\w+)$", runbook, re.MULTILINE)) == alerts


def test_each_metric_is_documented():
    manual = (ROOT / "docs" / "observability.md").read_text()
    for metric in METRICS:
        suffix = "_total" if metric.kind == "counter" else ""
        assert f"`{metric.name.replace('.', '_')}{suffix}`" in manual


def test_every_metric_and_label_that_they_name_is_served(api, namespace, unique, gcd, moto):
    scene = Scene(api, namespace, unique)
    scene.config_map("leak", "nobody")
    scene.config_map("kept", "nobody", annotations={"gcd/keep": "true"})
    disks = {"provider": "ebs", "region": "us-east-1", "clusterName": "prod"}
    policies = [scene.policy(), {"name": "disks", "mode": "report", "volumes": disks}]
    timed = {"kind": "Secret", "namespaces": [namespace]}
    policies += [{"name": "ttl", "objects": [timed], "expire": {"after": "9d"}, "warn": "1d"}]
    daemon = gcd.start({"policies": policies})

    def scrape():
        return Scrape(daemon.get("/metrics").data)

    wait_until(lambda: scrape().value("gcd_time_to_collect_seconds_count"), what="a cascade's end")
    served = {}
    for sample in scrape().samples:
        served.setdefault(sample.name, set(FROM_PROMETHEUS)).update(sample.labels)
    variables = [variable["query"] for variable in DASHBOARD["templating"]["list"][1:]]
    # Only Linux has the process's own metrics.
    name = r"\b(?:gcd|process)_\w+" if sys.platform == "linux" else r"\bgcd_\w+"
    for query in [*(rule["expr"] for rule in RULES), *PANEL_QUERIES, *variables]:
        if names := re.findall(name, query):
            assert set(names) <= served.keys(), query
            grouped = re.findall(r"\w+", " ".join(re.findall(r"\b(?:by|on) \((.*?)\)", query)))
            matched = re.findall(r'(\w+)(?:=~?|!~|!=)"', query)
            assert {*grouped, *matched} <= set().union(*map(served.get, names)), query
        else:
            assert query.startswith("absent(up{")
