"""What scripts and dashboards can rely on in one gcd, as lines that can be compared."""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.released.upgrade import read
from tests.support import loopback

JSON_TYPES = {str: "text", bool: "boolean", int: "number", float: "number", list: "list"}


def surface(upgrade, checkout):
    """Sorted lines, by section."""
    printed = dict(upgrade.printed)
    schema = printed.pop("schema")
    configs = read(upgrade.release, "presets")
    configs["config.yaml"] = (upgrade.release / "config.yaml").read_text()
    inside = introspect(checkout, configs)
    sections = {
        "commands": inside["commands"],
        "config keys": config_keys(schema, schema["$defs"]),
        "config meanings": (x for name, m in inside["meanings"].items() for x in values(m, name)),
        "presets": (item["name"] for item in printed["presets"]["items"]),
        "printed JSON": (x for name, found in printed.items() for x in keys(found, f"{name}: ")),
        "served JSON": (x for at, found in upgrade.served.items() for x in keys(found, f"{at}: ")),
        "routes": (f"{route} {kind}" for route, kind in upgrade.content_types.items()),
        "metrics": metrics(upgrade.metrics),
        "verdicts": (
            "{kind}/{name}: {verdict} {reason} until {notBefore}".format(**item)
            for item in printed["plan"]["items"]
        ),
        "journal": (
            line
            for item in printed["history"]["items"]
            for line in values({**item, "object": None}, item["id"])
        ),
    }
    return {name: sorted(set(lines)) for name, lines in sections.items()}


def introspect(checkout, configs):
    command = [sys.executable, "-B", "-P", Path(__file__).with_name("introspect.py")]
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(checkout), loopback.SITE])}
    done = subprocess.run(
        command, env=env, input=json.dumps(configs), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def keys(value, path):
    """Each key's path, and the type of what it holds."""
    if value is not None:
        yield f"{path} ({JSON_TYPES.get(type(value), 'object')})"
    if isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(".object"):  # that one is Kubernetes'
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from keys(item, f"{path}.{key}")


def values(value, path):
    """Each value that is set, with its path."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from values(item, f"{path}.{key}")
    elif value is not None:
        yield f"{path} = {value}"


def config_keys(node, definitions, path="", within=()):
    """Each key of a JSON Schema, and each fixed value that it takes."""
    if not isinstance(node, dict):
        return
    if (name := node.get("$ref", "").rpartition("/")[2]) and name not in within:
        yield from config_keys(definitions[name], definitions, path, (*within, name))
    for value in node.get("enum", [node["const"]] if "const" in node else []):
        yield f"{path} = {value}"
    for key, inner in node.get("properties", {}).items():
        yield f"{path}.{key}"
        yield from config_keys(inner, definitions, f"{path}.{key}", within)
    for word in ("anyOf", "oneOf", "allOf"):
        for branch in node.get(word, ()):
            yield from config_keys(branch, definitions, path, within)
    for word, step in (("items", "[]"), ("additionalProperties", ".*"), ("propertyNames", " key")):
        yield from config_keys(node.get(word), definitions, path + step, within)


def metrics(scrape):
    yield from re.findall(r"^# TYPE (gcd_.+)$", scrape.text, re.MULTILINE)
    for sample in scrape.samples:
        if sample.name.startswith("gcd_"):
            yield sample.name
            yield from (f"{sample.name} by {label}" for label in sample.labels)


def texts_in_code(checkout):
    files = (path for path in (checkout / "gcd").rglob("*.py") if "sandbox" not in path.parts)
    nodes = (node for path in files for node in ast.walk(ast.parse(path.read_bytes())))
    return {node.value for node in nodes if isinstance(node, ast.Constant)}


def documented_reasons(checkout):
    """The codes that both the manual and the source spell out. No one run meets them all."""
    found = set()
    for page in (checkout / "docs").glob("*.md"):
        text = page.read_text(encoding="utf-8")
        found.update(re.findall(r"`([a-z]+(?:-[a-z0-9]+)+)`", text))
        for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
            head, *rows = (line.split("|") for line in table.splitlines())
            for column in (n for n, cell in enumerate(head) if "reason" in cell.lower()):
                found.update(re.findall(r"`([\w-]+)`", " ".join(row[column] for row in rows)))
    return sorted(found & texts_in_code(checkout))
