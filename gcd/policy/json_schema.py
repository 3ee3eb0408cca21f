"""The JSON Schema of the file as people write it: the models' own, plus presets and anchors."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic.alias_generators import to_camel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from gcd.policy.duration import format_duration
from gcd.policy.fields import Section
from gcd.policy.label_selector import LabelSelector
from gcd.policy.preset_files import SCOPE_KEYS, preset_names
from gcd.policy.schema import Config
from gcd.policy.volumes import NEEDED_KEYS, OPTIONAL_KEYS


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        result, model = super().model_schema(schema), schema["cls"]
        for name, text in _key_docstrings(model):
            key = model.model_fields[name].validation_alias or name
            result["properties"].get(key, {}).setdefault("description", text)
        return result

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        # A key is left out to unset it, and many may not be blank.
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        result = super().default_schema(schema)
        if result.get("default") in (None, ""):
            result.pop("default", None)
        elif {"const": 0} in result.get("anyOf", ()):
            result["default"] = format_duration(result["default"])
        return result


def _key_docstrings(model: type) -> Iterator[tuple[str, str]]:
    """pydantic can find these too, but only on import, which would slow down every command."""
    for section in (each for each in model.__mro__ if issubclass(each, Section)):
        match ast.parse(inspect.getsource(section)).body:
            case [ast.ClassDef(body=lines)]:
                for pair in pairwise(lines):
                    match pair:
                        case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                            yield name, inspect.cleandoc(text)


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema(schema_generator=_ForEditors)
    sections = schema["$defs"]
    _allow_label_selectors(sections)
    keys = sections["Policy"]["properties"]
    keys["objects"] = keys["dependents"]
    sections["PresetEntry"] = _preset_entry(sections)
    sections["Expire"]["anyOf"] = [{"required": ["after"]}, {"required": ["at"]}]
    sections["Expire"]["dependentRequired"] = {"groupBy": ["keepNewest"]}
    sections["Volumes"]["allOf"] = _by_provider(sections["Volumes"]["properties"]["provider"])
    sections["Policy"]["not"] = {"required": ["owner", "despite"]}
    sections["Policy"]["oneOf"] = [
        *(
            {"required": [objects, cause]}
            for objects in ("dependents", "objects")
            for cause in ("owner", "expire", "unused")
        ),
        {"required": ["volumes"]},
        {"required": ["loadBalancers"]},
    ]
    entries = [{"$ref": "#/$defs/Policy"}, {"$ref": "#/$defs/PresetEntry"}]
    schema["properties"]["policies"]["items"] = {"anyOf": entries}
    schema["patternProperties"] = {"^x-": {"description": "Ignored: a home for YAML anchors."}}
    return {"$schema": _ForEditors.schema_dialect, **schema, "title": "gcd config"}


def _allow_label_selectors(sections: dict[str, Any]) -> None:
    selector = LabelSelector.model_json_schema(schema_generator=_ForEditors)
    sections |= selector.pop("$defs") | {"LabelSelector": selector | {"minProperties": 1}}
    forms = [{"type": "string"}, {"$ref": "#/$defs/LabelSelector"}]
    sections["Dependents"]["properties"]["selector"] = {"anyOf": forms}


def _by_provider(provider: dict[str, Any]) -> list[dict[str, Any]]:
    """The keys that each provider of volumes needs, and those that it refuses."""
    own = {
        name: (*NEEDED_KEYS.get(name, ()), *OPTIONAL_KEYS.get(name, ()))
        for name in provider["enum"]
    }
    placing = {key for keys in own.values() for key in keys}
    rules = []
    for name, keys in own.items():
        chosen = {"properties": {"provider": {"const": name}}}
        named = {} if name == provider["default"] else {"required": ["provider"]}
        then: dict[str, Any] = {"required": [to_camel(key) for key in NEEDED_KEYS.get(name, ())]}
        if name == "csi":
            then["propertyNames"] = {"enum": ["provider", "drivers", "collect"]}
            then["properties"] = {"collect": {"propertyNames": {"const": "retained"}}}
        else:
            then["properties"] = {to_camel(key): False for key in sorted(placing - {*keys})}
        rules.append({"if": chosen | named, "then": then})
    return rules


def _preset_entry(sections: dict[str, Any]) -> dict[str, Any]:
    keys = {key: dict(value) for key, value in sections["Policy"]["properties"].items()}
    del keys["volumes"], keys["loadBalancers"]
    for value in keys.values():
        value.pop("default", None)  # the preset has its own
    for key, name in (("expire", "Expire"), ("unused", "Unused")):
        # Its keys are merged into the preset's, so any of them may be left out.
        keys[key] = {word: value for word, value in sections[name].items() if word != "required"}
    scope = {key: sections["Dependents"]["properties"][key] for key in SCOPE_KEYS}
    return {
        "description": "The policies of a shipped preset. Keys beside it override theirs.",
        "type": "object",
        "properties": {"preset": {"enum": preset_names()}, **keys, **scope},
        "required": ["preset"],
        "additionalProperties": False,
    }
