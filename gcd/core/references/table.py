"""The whole table of references: the built-in rows, and those from a config's `uses`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from gcd.core.model import kinds
from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.refs import Ref
from gcd.core.model.text import printable
from gcd.core.references import access, extensions, kueue, storage, traffic, workloads
from gcd.core.references.needs import ANY_NAMESPACE, Need, Relation, Target
from gcd.core.references.rows import (
    ANY_CUSTOM_CLUSTER_KIND,
    ANY_CUSTOM_KIND,
    ANY_KIND,
    ANY_NAMESPACED_KIND,
    Field,
    Place,
    Row,
)
from gcd.policy.expression import ExpressionError, expression
from gcd.policy.schema import Use

BUILT_IN_ROWS = tuple(
    row
    for module in (workloads, storage, access, extensions, traffic, kueue)
    for row in module.ROWS
)
BUILT_IN_USERS = frozenset(row.user for row in BUILT_IN_ROWS)


class Table:
    def __init__(self, catalog: Catalog, own_rows: Iterable[Row]) -> None:
        self._catalog = catalog
        self._by_user: dict[str, list[Row]] = defaultdict(list)
        self._by_target: dict[str, dict[str, None]] = defaultdict(dict)
        for row in (*BUILT_IN_ROWS, *own_rows):
            self._by_user[row.user].append(row)
            for target in row.targets:
                self._by_target[target][row.user] = None

    def rows_of(self, user: str) -> list[Row]:
        return self._by_user.get(user, [])

    def user_kinds(self, used: str) -> list[str]:
        """The kinds that may refer to this one, whether or not the cluster serves them."""
        kind, targets = self._catalog.kinds.get(used), [used, ANY_KIND]
        custom = kind is not None and not (kind.built_in or kind.group == kinds.KUEUE_GROUP)
        targets += [ANY_CUSTOM_KIND] * custom
        if kind is not None and kind.namespaced:
            targets.append(ANY_NAMESPACED_KIND)
        elif custom:
            targets += [ANY_CUSTOM_CLUSTER_KIND] * (kinds.ADMISSION_CHECK in self._catalog.kinds)
        if used in kinds.BINDINGS:
            targets += [kinds.SERVICE_ACCOUNT, ANY_NAMESPACED_KIND]
        return sorted({user for target in targets for user in self._by_target.get(target, ())})


def field_of(user: Ref, need: Need) -> str:
    """A need's field, from the top of its user."""
    prefix = workloads.POD_SPECS[user.kind] if need.field.startswith(".") else ""
    return printable(prefix + need.field, 200)


def policy_row(use: Use, user: str, used: Kind) -> Row:
    def read(body: Any, place: Place) -> Iterator[Need]:
        own, field = place.user.namespace, use.name
        try:
            if use.where and not expression(use.where).holds(body):
                return
            names = _texts(expression(use.name).search(body))
            namespaces = _texts(expression(use.namespace).search(body)) if use.namespace else []
        except (ExpressionError, RecursionError) as error:
            near = own if used.namespaced and own and not use.namespace else ANY_NAMESPACE
            yield Need(Target(used.id, near, "", Relation.UNREADABLE), field, str(error))
            return
        # Which name goes with which namespace is not known, so every pair counts.
        namespaces = [*namespaces, own or ANY_NAMESPACE] if len(namespaces) != 1 else namespaces
        for name in names:
            for namespace in namespaces if used.namespaced else [""]:
                yield Need(Target(used.id, namespace, name), field)

    return Row(user, Field("", (used.id,), read))


def _texts(value: Any) -> list[str]:
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    if isinstance(value, dict):
        raise ExpressionError("a `uses` expression gave an object, not a name")
    return [] if value in (None, "") else [str(value)]
