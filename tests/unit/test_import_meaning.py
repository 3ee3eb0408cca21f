"""An imported config, under gcd's own decision, against a model of kube-janitor."""

import json
import random
from dataclasses import asdict

import pytest

from gcd.core.model.objects import format_time
from gcd.policy.kube_janitor.config_text import config_text
from gcd.policy.kube_janitor.rules_file import read_rules
from gcd.policy.kube_janitor.scope import Scope
from gcd.policy.kube_janitor.translation import translate
from gcd.policy.loader import parse_config
from gcd.sandbox import bodies
from tests.support.core import START, Table
from tests.support.janitor_model import DEPLOYED_AT, Janitor, Thing

SEEDS = range(60)
KINDS = {
    "configmaps": ("v1", "ConfigMap"),
    "deployments": ("apps/v1", "Deployment"),
    "jobs": ("batch/v1", "Job"),
    "ingresses": ("networking.k8s.io/v1", "Ingress"),
    "persistentvolumeclaims": ("v1", "PersistentVolumeClaim"),
    "controllerrevisions": ("apps/v1", "ControllerRevision"),
    "widgets": ("example.com/v1", "Widget"),
    "namespaces": ("v1", "Namespace"),
    "clusterroles": ("rbac.authorization.k8s.io/v1", "ClusterRole"),
    "tenants": ("example.com/v1", "Tenant"),
}
CLUSTER_SCOPED = ("namespaces", "clusterroles", "tenants")
# gcd would take each of these for a kind, and kube-janitor takes none.
MISSPELLED = ("Jobs", "deployments.apps", "widgets.example.com")
# Nor these, but the import can't rule out that some custom kind has them as its plural.
NO_PLURALS = ("deployment", "cm", "widget", "ns")
CUSTOM = {"widgets": ["Widget.example.com"], "tenants": ["Tenant.example.com"]}
TTLS = ("1h", "90m", "2d", "1w", "30d", "forever", "FOREVER", "0s")
EXPRESSIONS = (
    "`true`",
    "metadata.name",
    "metadata.labels.team",
    "!(metadata.labels.team)",
    "metadata.labels.team == 'a' || metadata.namespace == 'temp'",
    "metadata.namespace != 'temp'",
    "ends_with(metadata.name, '1')",
    "spec.replicas",
    "!(spec.replicas)",
    "spec.replicas || metadata.labels.team",
    "metadata.labels.team && spec.replicas",
    "spec | replicas",
    "length(spec.parts)",
    "spec.parts[0]",
    "spec.parts[?@ > `0`]",
    "spec.parts[*]",
    "_context.pvc_is_not_mounted && _context.pvc_is_not_referenced",
    "_context.pvc_is_not_mounted && metadata.labels.team == 'b'",
    "!(_context.pvc_is_not_referenced)",
    "_context.pvc_is_not_mounted == `false` || spec.replicas",
)
BEYOND_GCD = (
    "_context.dice == `1`",
    "@._context.pvc_is_not_mounted",
    "_context | dice",
    "!metadata.labels == `true`",
    "metadata.labels.team == absent",
    " || ".join(["metadata.labels.team == 'a'"] * 70),
    " || ".join(["metadata.labels.team == 'b'"] * 60),  # it fits only by itself
)


def some_janitor(chance, exact):
    """Unless `exact`, some of its rules can't be carried over."""
    resources = [*KINDS, *MISSPELLED, *("*", "widgets") * 4, *(() if exact else NO_PLURALS)]
    expressions = EXPRESSIONS if exact else EXPRESSIONS + BEYOND_GCD
    ttls = TTLS if exact else (*TTLS, "600w")
    rules = [
        {
            "id": f"rule-{chance.randrange(5)}",
            "resources": chance.sample(resources, chance.randint(1, 4)),
            "jmespath": chance.choice(expressions),
            "ttl": chance.choice(ttls),
        }
        for _ in range(chance.randint(1, 6))
    ]
    flags = {
        "include_resources": chance.sample([*KINDS], 6),
        "exclude_resources": ["controllerrevisions", *chance.sample([*KINDS], 2)],
        "include_namespaces": ["temp", "apps", "thing-1", "thing-2"],
        "exclude_namespaces": ["kube-system", "apps", "thing-2"],
        "deployment_time_annotation": DEPLOYED_AT,
    }
    return Janitor(rules, **{key: each for key, each in flags.items() if chance.random() < 0.2})


def some_things(chance):
    """Also the Pods and CronJobs that use its claims, which are too young to expire."""
    things, users = [], []
    for n, plural in enumerate(["namespaces"] * 3 + [*KINDS] * 4):
        name = f"thing-{n}"
        namespace = chance.choice(["apps", "apps", "temp", "temp", "other", "kube-system"])
        marks = {
            "janitor/ttl": chance.choice(["", "3h", "10d", "forever", "0d", "soon"]),
            "janitor/expires": format_time(START + chance.choice([-3600, 3600])),
            DEPLOYED_AT: format_time(START - chance.choice([600, 400 * 86400])),
        }
        if marks["janitor/ttl"] == "soon":
            del marks["janitor/expires"]  # gcd holds an object with any value that it can't read
        body = bodies.resource(
            *KINDS[plural],
            name,
            None if plural in CLUSTER_SCOPED else namespace,
            labels=chance.choice([{}, {"team": ""}, {"team": "a"}, {"team": "b"}]),
            annotations={key: value for key, value in marks.items() if chance.random() < 0.15},
            spec={"replicas": chance.choice([0, 0, 2]), "parts": chance.choice([[], [0], [1]])},
        )
        age = chance.choice([600, 4500, 86400, 3 * 86400, 20 * 86400, 5000 * 86400])
        body["metadata"]["creationTimestamp"] = format_time(START - age)
        context = {"dice": chance.randrange(2)}
        if plural == "persistentvolumeclaims":
            use = chance.choice(["mounted", "referenced", None, None])
            context |= {"pvc_is_not_mounted": use != "mounted", "pvc_is_not_referenced": not use}
            users += [user_of(name, namespace, use)] if use else []
        things.append(Thing(plural, body, context))
    return things, users


def user_of(claim, namespace, use):
    spec, name = bodies.pod_spec(claims=[claim]), f"user-of-{claim}"
    if use == "mounted":
        body = bodies.pod(name, namespace, spec=spec, status={"phase": "Succeeded"})
    else:
        template = {"jobTemplate": {"spec": {"template": {"spec": spec}}}}
        body = bodies.resource("batch/v1", "CronJob", name, namespace, spec=template)
    body["metadata"]["creationTimestamp"] = format_time(START)
    return body


def deletions(seed, kinds, *, exact):
    """The names that gcd collects, and those that kube-janitor deletes, but for claims in use."""
    chance = random.Random(seed)
    janitor = some_janitor(chance, exact)
    things, users = some_things(chance)
    flags = asdict(janitor)
    rules = read_rules(json.dumps({"rules": flags.pop("rules")}).encode(), "rules")
    key = flags.pop("deployment_time_annotation")
    results = translate(rules, Scope(**flags, kinds=kinds), deployed_at=key)
    table = Table(*parse_config(config_text(results)).policies)
    for body in (*users, *(thing.body for thing in things)):
        table.put(body)
    table.judge()
    table.now += 31  # the grace
    collected = {name for name, verdict in table.judge().items() if verdict.outcome == "collect"}
    deleted = {
        thing.body["metadata"]["name"]
        for thing in things
        if janitor.deletes(thing, table.now) and thing.context.get("pvc_is_not_referenced", True)
    }
    return collected, deleted


def test_rules_that_are_carried_over_delete_the_same_objects():
    total = 0
    for seed in SEEDS:
        collected, deleted = deletions(seed, CUSTOM, exact=True)
        assert collected == deleted, f"seed {seed}"
        total += len(collected)
    assert total > 3 * len(SEEDS)


@pytest.mark.parametrize("kinds", [CUSTOM, {}], ids=["custom kinds named", "only their plurals"])
def test_what_is_not_carried_over_never_makes_other_rules_delete_more(kinds):
    total = spared = 0
    for seed in SEEDS:
        collected, deleted = deletions(seed, kinds, exact=False)
        assert collected <= deleted, f"seed {seed}"
        total, spared = total + len(collected), spared + len(deleted - collected)
    assert total > spared > 0
