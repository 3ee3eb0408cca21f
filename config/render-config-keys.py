"""Prints chart/config-keys.json, by which the chart refuses a config with an unknown key.

Usage: python config/render-config-keys.py > config/chart/config-keys.json

The chart takes the config as text, into which values.schema.json can't see. So this boils gcd's
JSON Schema down to what a template can walk: for each section, each key and the sections that a
mapping under it may be. The key * stands for any name.
"""

import json

from gcd.policy.json_schema import json_schema


def sections_of(schema):
    sections = {}

    def forms(node, name):
        if not isinstance(node, dict):
            return []
        if "$ref" in node:
            name = node["$ref"].rpartition("/")[2]
            return [name] if name in sections else forms(schema["$defs"][name], name)
        if "items" in node:
            return forms(node["items"], name)
        if node.get("type") != "object":
            branches = node.get("anyOf") or node.get("oneOf") or ()
            found = (forms(each, f"{name}|{n}") for n, each in enumerate(branches))
            return list(dict.fromkeys(form for each in found for form in each))
        sections[name] = keys = {}  # set first, as a section may hold itself
        for key, value in node.get("properties", {}).items():
            keys[key] = forms(value, f"{name}.{key}")
        if others := node.get("additionalProperties", True):
            keys["*"] = forms(others, f"{name}.*")
        return [name]

    forms(schema, "Config")
    return sections


if __name__ == "__main__":
    sections = sorted(sections_of(json_schema()).items())
    lines = (f"  {json.dumps(name)}: {json.dumps(keys, sort_keys=True)}" for name, keys in sections)
    print("{\n" + ",\n".join(lines) + "\n}")
