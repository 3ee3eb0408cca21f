"""Reading kube-janitor's rules file. What kube-janitor would not start with is refused."""

import re
from typing import NamedTuple

import jmespath
from jmespath.exceptions import JMESPathError

from gcd.policy.document import MAX_BYTES, Items, Node, Table, Text, parse_document
from gcd.policy.duration import NEVER
from gcd.policy.errors import ConfigError

MOST_RULES = 200
MOST_RESOURCES = 100

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


class JanitorRule(NamedTuple):
    id: str
    resources: tuple[str, ...]
    jmespath: str
    ttl: str
    seconds: float  # NEVER for `forever` and for zero


def read_rules(content: bytes, source: str) -> list[JanitorRule]:
    if len(content) <= MAX_BYTES and not content.strip():
        raise ConfigError(f"{source}: the file is empty; with no rules, use `preset: kube-janitor`")
    document = parse_document(content, source)
    if isinstance(document, Table) and document.text("kind") == "ConfigMap":
        raise ConfigError(
            f"{document.place}: this is a ConfigMap; give the rules file in it, which "
            "`kubectl get configmap NAME -o jsonpath='{.data.rules\\.yaml}'` prints"
        )
    rules = document.get("rules") if isinstance(document, Table) else None
    if not isinstance(rules, Items):
        raise ConfigError(f"{(rules or document).place}: a rules file has a list under `rules`")
    if len(rules.items) > MOST_RULES:
        raise ConfigError(f"{rules.place}: more rules than the limit of {MOST_RULES}")
    return [_rule(item) for item in rules.items]


def _rule(item: Node) -> JanitorRule:
    if not isinstance(item, Table):
        raise ConfigError(f"{item.place}: a rule is a mapping of id, resources, jmespath and ttl")
    name = item.text("id")
    if not re.fullmatch(r"[a-z][a-z0-9-]*", name):
        cause = "a rule needs an id of lower-case letters, digits and dashes, a letter first"
        raise ConfigError(f"{(item.get('id') or item).place}: {cause}")

    def fault(key: str, cause: str) -> ConfigError:
        return ConfigError(f"{(item.get(key) or item).place}: rule {name}: {key} {cause}")

    if (resources := _resources(item.get("resources"))) is None:
        raise fault("resources", f'must be a list of up to {MOST_RESOURCES} plurals, or ["*"]')
    if not (condition := item.text("jmespath")):
        raise fault("jmespath", "must be an expression")
    try:
        jmespath.compile(condition)
    except (JMESPathError, RecursionError) as error:
        cause = str(error).splitlines()[0].removesuffix(", for expression:")
        raise fault("jmespath", f"does not parse: {cause}") from None
    ttl = item.text("ttl")
    if (seconds := _seconds(ttl)) is None:
        raise fault("ttl", f"must be one whole number with s, m, h, d or w, or forever: {ttl!r}")
    return JanitorRule(name, resources, condition, ttl, seconds)


def _resources(node: Node | None) -> tuple[str, ...] | None:
    # kube-janitor reads a string as its letters, which for "*" happens to work.
    if isinstance(node, Text) and node.text == "*":
        return ("*",)
    if not isinstance(node, Items) or len(node.items) > MOST_RESOURCES:
        return None
    words = [item.text for item in node.items if isinstance(item, Text)]
    return tuple(dict.fromkeys(words)) if len(words) == len(node.items) else None


def _seconds(ttl: str) -> float | None:
    if ttl.lower() == "forever":
        return NEVER
    if found := re.fullmatch(r"([0-9]+)([smhdw])", ttl):
        return float(found[1]) * _SECONDS[found[2]] or NEVER
    return None
