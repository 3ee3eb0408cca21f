"""A rule's `jmespath`, as part of a `where` that is true for the same objects."""

import json
from collections.abc import Iterator
from typing import Any

import jmespath

from gcd.policy.expression import CHAINS, ExpressionError, children_of, expression

# A clause of a `where`, or its value if that is the same for every object.
Clause = str | bool

# gcd deletes no claim that is mounted or referenced, so this is the context of all that it may.
_OF_A_FREE_CLAIM = {"_context": {"pvc_is_not_mounted": True, "pvc_is_not_referenced": True}}
_KNOWN_CONTEXT = {("_context", key) for key in _OF_A_FREE_CLAIM["_context"]}
_NEVER_NUMBERS = frozenset(
    {"comparator", "not_expression", "projection", "value_projection", "filter_projection"}
)
_PREDICATES = ("contains", "starts_with", "ends_with")
_TEXTS = {("metadata", key) for key in ("name", "namespace", "labels", "annotations")}


class Condition:
    """`fault` says why gcd can't evaluate it. Only one without a fault has clauses."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tree = jmespath.compile(text).parsed
        self._paths: list[tuple[str, ...]] = []
        self.fault = ""
        try:
            expression(text)
            self._paths = list(_paths_read(self._tree))
            known = sum(path[:2] in _KNOWN_CONTEXT for path in self._paths)
            if known != sum(map(_is_context, _nodes(self._tree))):
                self.fault = "it reads a part of _context that only a Python hook could fill"
            else:
                self.clause(of_claims=True), self.clause(of_claims=False)
        except (ValueError, ExpressionError, RecursionError) as error:
            self.fault = str(error)

    def reads(self, *keys: str) -> bool:
        """Whether it reads one of these keys at the top of an object."""
        return any(path and path[0] in keys for path in self._paths)

    def clause(self, *, of_claims: bool) -> Clause:
        context = _OF_A_FREE_CLAIM if of_claims else {}
        if all(path[:1] == ("_context",) for path in self._paths):
            return bool(expression(self._text).search(context))
        text = f"({self._text})"
        if context and self.reads("_context"):
            text = f"(merge(@, `{json.dumps(context)}`) | {text})"
        # kube-janitor tests the result as Python does, where 0 is false.
        return f"({text} | @ && @ != `0`)" if _may_be_a_number(self._tree) else text


def all_of(*clauses: Clause) -> Clause:
    if False in clauses:
        return False
    texts = [clause for clause in clauses if isinstance(clause, str)]
    return f"({' && '.join(texts)})" if len(texts) > 1 else next(iter(texts), True)


def negated(clause: Clause) -> Clause:
    """A clause is always in brackets."""
    return f"!{clause}" if isinstance(clause, str) else not clause


def _nodes(node: Any) -> Iterator[Any]:
    yield node
    for child in children_of(node):
        yield from _nodes(child)


def _is_context(node: Any) -> bool:
    return bool(node["type"] == "field" and node["value"] == "_context")


def _plain_path(node: Any) -> tuple[str, ...] | None:
    """The keys of an expression such as a.b.c."""
    steps = children_of(node) if node["type"] == "subexpression" else [node]
    plain = all(step["type"] == "field" for step in steps)
    return tuple(step["value"] for step in steps) if plain else None


def _paths_read(node: Any) -> Iterator[tuple[str, ...]]:
    """How each path into the object begins. An empty one is the object itself."""
    if path := _plain_path(node):
        yield path
    elif node["type"] in ("current", "identity"):
        yield ()
    elif node["type"] != "expref":
        children = children_of(node)
        for child in children[:1] if node["type"] in CHAINS else children:
            yield from _paths_read(child)


def _may_be_a_number(node: Any) -> bool:
    if node["type"] in ("and_expression", "or_expression"):
        return any(map(_may_be_a_number, children_of(node)))
    if node["type"] == "function_expression":
        return node["value"] not in _PREDICATES
    if path := _plain_path(node):
        return path[:2] not in _TEXTS and path not in _KNOWN_CONTEXT
    return node["type"] not in _NEVER_NUMBERS
