"""The config's keys for expiry and disuse."""

import pytest

from gcd.core.model.kinds import BINDINGS
from gcd.core.references.table import BUILT_IN_ROWS
from gcd.core.rules import Rules
from gcd.policy.errors import ConfigError
from gcd.policy.expiry import REFERRED_TO
from gcd.policy.loader import parse_config
from tests.support.core import CATALOG

EXAMPLE = """
windows: [{cron: "0 9 * * 1-5", for: 8h, zone: Europe/Berlin}]
policies:
  - name: previews
    Objects: [{kind: Namespace, selector: env=preview, contents: delete}]
    expire: {after: 1w, at: 2027-02-25}
    warn: 1d
  - name: old-jobs
    objects: [{kind: Job}]
    expire: {after: 3d, from: Finished, keep_newest: 5, groupBy: metadata.labels.app}
    keepData: 0s
  - name: by-annotation
    dependents: [{kind: "*"}]
    expire: {after: {annotation: example.com/ttl}, at: {annotation: example.com/expires}}
    despite: [Owner, GitOps]
    windows: []
  - name: stale-config
    objects: [{kind: cm, namespaces: ["team-*"]}]
    unused: {after: 30d}
"""
WINDOW = "objects: [{kind: Job}], expire: {after: 1d}, windows: "


def test_every_form_is_read():
    config = parse_config(EXAMPLE)
    previews, jobs, marked, stale = config.policies
    assert (previews.expire.after, previews.expire.at) == (604800, 1803513600)
    assert (previews.warn, previews.keeps_data_for, jobs.keeps_data_for) == (86400, 604800, 0)
    assert (jobs.expire.start, jobs.expire.keep_newest) == ("finished", 5)
    assert marked.despite == ["owner", "gitops"]
    assert [len(config.windows_of(each)) for each in (marked, stale)] == [0, 1]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("objects: [{kind: Job}], expire: {after: 1d}, owner: gcd-labels", "one cause"),
        ("objects: [{kind: Job}], dependents: [{kind: Pod}], expire: {after: 1d}", "another name"),
        ("objects: [{kind: Job}], expire: {from: finished}", "give after, at, or both"),
        ("objects: [{kind: Job}], expire: {after: 30}", "'30' is not a duration"),
        ("objects: [{kind: Job}], expire: {at: '2027-02-25 09:00'}", "with its zone"),
        ("objects: [{kind: Job}], expire: {at: 2027-02-30}", "not in the calendar"),
        ("objects: [{kind: Job}], expire: {after: 1d, from: }", "from is blank"),
        ("objects: [{kind: Job}], expire: {after: 1d, from: done}", "from can't be 'done'"),
        ("objects: [{kind: Job}], expire: {after: 1d, groupBy: a}", "groupBy goes with keepNewest"),
        ("objects: [{kind: Job}], expire: {after: 1d}, warn: ", "warn is blank"),
        ("objects: [{kind: Job}], expire: {after: 1d}, despite: [user]", "can't be 'user'"),
        (
            "objects: [{kind: Job}], expire: {after: 1d}, unseenGrace: 1h",
            "unseenGrace goes with owner",
        ),
        ("objects: [{kind: Job}], owner: gcd-labels, despite: [gitops]", "despite is for expire"),
        ("objects: [{kind: '*'}], expire: {after: 1d}", "every object in the cluster"),
        ("objects: [{kind: '*'}], expire: {after: {label: a, default: 1d}}", "every object"),
        (
            "objects: [{kind: Secret}], expire: {after: 1d, from: finished}",
            "when a Secret has finished",
        ),
        (
            "objects: [{kind: '*'}], expire: {after: 1d, from: {label: a, default: created}}",
            "every",
        ),
        ("objects: [{kind: Secret}], expire: {after: {field: data.ttl}}", "a Secret's data"),
        ("objects: [{kind: Deployment}], unused: {after: 1d}", "a Deployment may be in use"),
        ("objects: [{kind: Service}], unused: {after: 1d}", "a Service may be in use"),
        ("objects: [{kind: '*'}], unused: {after: 1d}", "unused is for kinds"),
        (
            "objects: [{kind: cm, namePattern: '('}], unused: {after: 1d}",
            "not a regular expression",
        ),
        (WINDOW + "[{cron: '0 0 9 * * *', for: 1h}]", "five fields"),
        (WINDOW + "[{cron: '0 22-2 * * *', for: 1h}]", "can't wrap around"),
        (WINDOW + "[{cron: '0 9 * * *'}]", "for is missing"),
        (WINDOW + "[{cron: '0 9 * * *', for: 1h, zone: Berlin}]", "not a time zone"),
        (WINDOW + "[{cron: '0 9 * * *', for: 1h, zone: ../../x}]", "not a time zone"),
    ],
)
def test_a_fault_names_its_cause(keys, cause):
    with pytest.raises(ConfigError, match=f"^config:1: .*{cause}"):
        parse_config(f"policies: [{{name: p, {keys}}}]")


def test_each_kind_that_unused_takes_has_a_row_that_refers_to_it():
    targets = {target for row in BUILT_IN_ROWS for target in row.targets}
    assert REFERRED_TO - targets == set(BINDINGS)  # these are used through their subjects


@pytest.mark.parametrize("if_served", ["true", "false"])
def test_a_kind_that_may_be_missing_is_no_complaint(if_served):
    config = parse_config(f"""
    policies:
      - name: p
        objects: [{{kind: Secret}}]
        unused: {{after: 1d}}
        uses: [{{user: Key.example.org, kind: Secret, name: spec.name, ifServed: {if_served}}}]
      - name: q
        objects: [{{kind: Run.example.org, ifServed: {if_served}}}]
        expire: {{after: 1d}}
    """)
    rules = Rules(config, CATALOG)
    assert [len(rules.unresolved(each)) for each in config.policies] == [if_served == "false"] * 2
