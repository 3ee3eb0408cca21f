"""Holding a config against gcd's JSON Schema, as an editor would."""

from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from gcd.policy.json_schema import json_schema


def schema_errors(text):
    document = YAML(typ="safe", pure=True).load(text)
    return [error.message for error in Draft202012Validator(json_schema()).iter_errors(document)]
