"""JMESPath expressions, and how much of an object each one reads."""

from functools import lru_cache
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from jmespath.visitor import TreeInterpreter

from gcd.policy.expression_hints import repaired

LONGEST_EXPRESSION = 2000
_EXAMPLE = """spec.replicas == `0` && metadata.labels."example.com/tier" == 'cache'"""

# What a metadata-only stream delivers, and the index decodes.
_METADATA_FIELDS = frozenset(
    {"name", "namespace", "uid", "labels", "annotations", "finalizers", "ownerReferences"}
)
_METADATA = {"type": "field", "children": [], "value": "metadata"}
# In these nodes only the first child is evaluated against the root.
CHAINS = frozenset(
    {"subexpression", "index_expression", "pipe", "flatten"}
    | {"projection", "value_projection", "filter_projection"}
)


# jmespath's own `search` makes a new one each time, which costs more than most searches do.
_INTERPRETER = TreeInterpreter()


class ExpressionError(Exception):
    """An expression failed on one object. It never quotes the object, which may be a Secret."""


class Expression:
    def __init__(self, text: str) -> None:
        if len(text) > LONGEST_EXPRESSION:
            raise ValueError(f"an expression may be {LONGEST_EXPRESSION} characters at most")
        try:
            self._compiled = jmespath.compile(text)
            _check(self._compiled.parsed)
            self.reads_body = _reads_body(self._compiled.parsed)
        except JMESPathError as error:
            cause = str(error).splitlines()[0].removesuffix(", for expression:")
            raise ValueError(f"{text!r} is not JMESPath: {cause}; {_advice(text)}") from None
        except RecursionError:
            raise ValueError("the expression is nested too deeply") from None
        self.text = text

    def search(self, document: Any) -> Any:
        try:
            return _INTERPRETER.visit(self._compiled.parsed, document)
        except Exception as error:  # its functions let Python's own errors through
            raise ExpressionError(f"{self.text!r} failed with {type(error).__name__}") from None

    def holds(self, document: Any) -> bool:
        """JMESPath's own truth, in which 0 is true."""
        value = self.search(document)
        return not (value is None or value is False or value in ("", [], {}))


@lru_cache(maxsize=1024)
def expression(text: str) -> Expression:
    return Expression(text)


def _advice(text: str) -> str:
    meant = repaired(text)
    try:
        _check(jmespath.compile(meant).parsed)
    except (JMESPathError, ValueError, RecursionError):
        return f"a condition looks like this: {_EXAMPLE}"
    return f"write {meant}"


def children_of(node: Any) -> list[Any]:
    """The nodes below one of a parsed expression. A slice's numbers are left out."""
    return [child for child in node["children"] if isinstance(child, dict)]


def _check(node: Any) -> None:
    """Refuse what parses, but fails on every object or has the same value for all of them."""
    children = children_of(node)
    if node["type"] == "function_expression":
        _check_call(node["value"], len(children))
    elif node["type"] == "comparator":
        _check_comparison(*children)
    elif node["type"] in CHAINS - {"pipe"} and children[0]["type"] == "not_expression":
        raise ValueError("JMESPath reads !a.b as (!a).b, which is always null; write !(a.b)")
    for child in children:
        _check(child)


def _check_call(name: str, given: int) -> None:
    known = Functions.FUNCTION_TABLE
    if name not in known:
        raise ValueError(f"JMESPath has no function {name}()")
    signature = known[name]["signature"]
    if given < len(signature) or (given > len(signature) and not signature[-1].get("variadic")):
        raise ValueError(f"{name}() takes {len(signature)} argument(s), not {given}")


def _check_comparison(left: Any, right: Any) -> None:
    if left["type"] == "not_expression" and isinstance(right.get("value"), str):
        raise ValueError("JMESPath reads !a == b as (!a) == b; write a != b")
    if right["type"] != "field" or right["value"] in ("kind", "apiVersion"):
        return
    word = right["value"]
    if word in ("true", "false", "null"):
        raise ValueError(f"JMESPath reads {word} as a field's name; write `{word}`, in backticks")
    if left["type"] == "subexpression" or left.get("value") in ("kind", "apiVersion", "type"):
        raise ValueError(
            f"JMESPath reads {word} as a field's name, also in double quotes; "
            f"write '{word}' for the text, or @.{word} for the field"
        )


def _reads_body(node: Any) -> bool:
    children = children_of(node)
    match node["type"]:
        case "literal" | "expref":
            return False
        case "field":
            return node["value"] not in ("kind", "apiVersion")
        case "subexpression" if children[0] == _METADATA:
            second = children[1]
            while second["type"] in CHAINS:
                second = second["children"][0]
            return second["type"] != "field" or second["value"] not in _METADATA_FIELDS
        case kind if kind in CHAINS:
            return _reads_body(children[0])
    return not children or any(_reads_body(child) for child in children)
