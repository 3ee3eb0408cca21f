"""`gcd import kube-janitor`: what it prints, what it says of each rule, and what it refuses."""

import json
import re

import pytest

from gcd.policy.errors import ConfigError
from gcd.policy.kube_janitor.config_text import config_text
from gcd.policy.kube_janitor.rules_file import read_rules
from gcd.policy.kube_janitor.scope import Scope
from gcd.policy.kube_janitor.translation import translate
from gcd.policy.loader import parse_config
from tests.support.config_schema import schema_errors

RULES = """\
rules:
  - id: keep-prod
    resources: [deployments]
    jmespath: "metadata.labels.env == 'prod'"
    ttl: forever
  - id: lucky-jobs
    resources: [jobs]
    jmespath: "_context.dice == `6`"
    ttl: 1w
  - id: previews
    resources: [deployments, jobs]
    jmespath: "starts_with(metadata.name, 'pr-')"
    ttl: 4h
"""


def rule(**keys):
    return {"id": "r", "resources": ["jobs"], "jmespath": "metadata.name", "ttl": "1d", **keys}


def imported(*rules, **flags):
    """The rules' own policies, and all the notes."""
    results = translate(read_rules(json.dumps({"rules": rules}).encode(), "f"), Scope(**flags))
    policies = parse_config(config_text(results)).policies[1:]
    return policies, [f"{each.subject}: {note}" for each in results for note in each.notes]


@pytest.fixture
def run_import(offline_gcd):
    def run(*words, input=RULES):
        return offline_gcd.run("import", "kube-janitor", *words, input=input)

    return run


def test_it_prints_a_valid_config_that_only_reports(run_import, offline_gcd, tmp_path):
    (rules := tmp_path / "rules.yaml").write_text(RULES)
    done = run_import(rules, input="")
    assert done.returncode == 0
    assert re.findall(r"^warning: rule (\S+): not carried over", done.stderr, re.MULTILINE) == [
        "lucky-jobs",
        "previews",
    ]
    assert "# rule lucky-jobs: not carried over" in done.stdout
    assert schema_errors(done.stdout) == []
    (config := tmp_path / "gcd.yaml").write_text(done.stdout)
    assert "is valid: 2 policies, 0 enforcing" in offline_gcd.run("validate", config).stdout


def test_kube_janitors_flags_reach_every_policy(run_import):
    flags = ("--include-namespaces=a,b", "--exclude-namespaces=b", "--delete-notification=3600")
    done = run_import("-", *flags, "--deployment-time-annotation=deployed")
    policies = parse_config(done.stdout).policies
    assert [(p.warn, p.expire.start.annotation) for p in policies] == [(3600, "deployed")] * 2
    entries = [entry for policy in policies for entry in policy.dependents]
    assert [(e.namespaces, e.exclude_namespaces) for e in entries] == [(["a", "b"], ["b"])] * 4


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["absent.yaml"], "absent.yaml: can't read the rules"),
        (["-", "--exclude-namespaces=prod-*"], "'prod-*' is not a name"),
        (["-", "--include-namespaces="], "--include-namespaces: '' is not a name"),
        (["-", "--kind=StackSet"], "like stacksets=StackSet.zalando.org"),
        (["-", "--delete-notification=-1"], "takes 0 to"),
        (["-", "--deployment-time-annotation=a b"], "'a b' is not a key"),
    ],
)
def test_bad_usage_prints_no_config(run_import, words, cause):
    done = run_import(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "f: the file is empty"),
        ("policies: []", "f:1: a rules file has a list under `rules`"),
        ("kind: ConfigMap\ndata: {}", "f:1: this is a ConfigMap"),
        ("rules: [a]", "f:1: a rule is a mapping"),
        (RULES.replace("keep-prod", "Keep"), "f:2: a rule needs an id"),
        (RULES.replace("[deployments]", "deployments"), "f:3: rule keep-prod: resources must be"),
        (RULES.replace("env ==", "env ="), "f:4: rule keep-prod: jmespath does not parse"),
        (RULES.replace("1w", "1h30m"), "f:9: rule lucky-jobs: ttl must be .*'1h30m'"),
        (RULES.replace("    ttl: forever\n", ""), "f:2: rule keep-prod: ttl must be"),
        (json.dumps({"rules": [rule()] * 201}), "limit of 200"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_that_kube_janitor_would_refuse_is_refused(text, cause):
    with pytest.raises(ConfigError, match=cause):
        read_rules(text.encode(), "f")


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"jmespath": "_context.dice"}, "only a Python hook"),
        ({"jmespath": "!metadata.labels.team"}, "always null"),
        ({"jmespath": "shout(metadata.name)"}, "no function shout"),
        ({"jmespath": "length(_context.pvc_is_not_mounted)"}, "failed with"),
        ({"jmespath": "_context.pvc_is_not_mounted"}, "no object"),
        ({"ttl": "9999w"}, "limit of 3650d"),
        ({"resources": ["deploy"]}, "only a lower-case plural"),
        ({"resources": ["sts"]}, "only a lower-case plural"),
        ({"resources": ["deploymnets"]}, "slip for the plural of Deployment"),
        ({"resources": ["persistentvolumes"]}, "no cluster-scoped kind"),
        ({"resources": ["controllerrevisions"]}, "flags exclude"),
        ({"resources": []}, "no object"),
    ],
)
def test_each_rule_that_is_left_out_is_named(keys, why):
    policies, notes = imported(rule(**keys))
    assert policies == []
    assert re.match(f"rule r: not carried over.*{why}", notes[-1])


@pytest.mark.parametrize(
    ("ttl", "kinds"), [("1d", ["Job", "Pod"]), ("25h", ["Pod"]), ("0s", ["Pod"])]
)
def test_a_rule_that_is_left_out_still_shields_if_its_ttl_is_longer(ttl, kinds):
    [policy], _ = imported(
        rule(jmespath="_context.dice", ttl=ttl), rule(resources=["jobs", "pods"])
    )
    assert [entry.kind.partition(".")[0] for entry in policy.dependents] == kinds


def test_a_custom_plural_narrows_a_later_wildcard_until_its_kind_is_given():
    rules = rule(id="keep", resources=["stacks"], ttl="forever"), rule(resources=["*"])
    [policy], [note] = imported(*rules)
    assert "contains(apiVersion, '.')" in policy.dependents[0].where
    assert note.endswith("give --kind stacks=KIND.GROUP")
    [policy], notes = imported(*rules, kinds={"stacks": ["Stack.zalando.org"]})
    assert "kind == 'Stack'" in policy.dependents[0].where
    assert notes == []


def test_a_long_file_keeps_its_shields_and_drops_only_needless_clauses():
    many = [rule(jmespath=f"metadata.labels.team == 'team-{n}'") for n in range(100)]
    policies, notes = imported(rule(jmespath="metadata.labels.keep", ttl="forever"), *many)
    assert (len(policies), notes) == (100, [])
    assert all("!(metadata.labels.keep)" in policy.dependents[0].where for policy in policies)


def test_each_policy_gets_a_name_of_its_own():
    policies, _ = imported(*(rule(id=each) for each in ("r", "r", "kube-janitor", "x" * 70)))
    assert [policy.name for policy in policies] == ["r", "r-2", "kube-janitor-2", "x" * 59 + "-2"]


@pytest.mark.parametrize("text", ["a  b", "a\n  b\n\nmode: enforce", "a # b", "\x1b[2J", "\u2028é"])
def test_text_from_the_file_stays_text(text):
    condition = f"metadata.name == '{text}'"
    rules = [rule(jmespath=condition, resources=["jobs", text])]
    printed = config_text(
        translate(read_rules(json.dumps({"rules": rules}).encode(), "f"), Scope())
    )
    assert printed.replace("\n", "").isprintable()
    config = parse_config(printed)
    assert config.mode == "report"
    assert config.policies[1].dependents[0].where.endswith(f"&& ({condition})")


SAVED = {
    "bom": RULES.encode("utf-8-sig"),
    "powershell": RULES.replace("\n", "\r\n").encode("utf-16"),
    "empty documents": f"---\n# rules\n---\n{RULES}---\n".encode(),
    "anchors": RULES.replace("[jobs]", "[&j jobs]").replace(", jobs]", ", *j]").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_rules_mean_the_same_however_they_were_saved(form):
    rules = read_rules(SAVED[form], "f")
    assert rules == read_rules(RULES.encode(), "f")
    assert rules[2].resources == ("deployments", "jobs")
