"""The RBAC rights that a config needs, worked out with no cluster."""

import json

from gcd.core.rules import Rules
from gcd.inspect.config.offline_catalog import offline_catalog, spellings
from gcd.inspect.config.rights import Rights
from gcd.policy.loader import parse_config

WATCH, READ = {"list", "watch"}, {"get", "list", "watch"}


def rights_of(config):
    return Rights(Rules(config, offline_catalog(spellings(config))[0]))


def verbs(*policies, **settings):
    config = parse_config(json.dumps({"mode": "enforce", "policies": policies, **settings}))
    rules = rights_of(config).cluster_rules()
    return {
        "/".join([plural, *rule.get("resourceNames", ())]): set(rule["verbs"])
        for rule in rules
        for plural in rule["resources"]
    }
