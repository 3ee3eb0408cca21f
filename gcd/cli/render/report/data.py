"""A report for programs and spreadsheets: JSON, YAML and CSV."""

import csv
import io
import re
from typing import Any

from gcd.core.model.objects import format_time
from gcd.core.model.text import printable
from gcd.inspect.report.model import STATES, Report, Row, Sum

FORMAT = 1

_COLUMNS = (
    *("cluster", "status", "namespace", "policy", "objects", *STATES, "gib"),
    *("monthlyCost", "currency", "unpriced", "unpricedGib", "note"),
)
# A spreadsheet may split a line at semicolons or at commas, whatever the quotes say.
_FORMULA = re.compile(r"(^|[;,])(?=[\s\"]*[-=+@\uff0d\uff1d\uff0b\uff20])")


def document(report: Report) -> dict[str, Any]:
    return {
        "version": FORMAT,
        "madeAt": format_time(report.made_at),
        "complete": report.is_complete,
        "total": _total(report.total) if report.has_figures else None,
        "clusters": [
            {
                "name": cluster.name,
                "status": cluster.status,
                "error": cluster.error or None,
                "config": cluster.config or None,
                "notes": cluster.notes,
                "total": None if cluster.error else _total(cluster.total),
            }
            for cluster in report.clusters
        ],
        "namespaces": [{"namespace": name, **_total(own)} for name, own in report.by_namespace],
        "policies": [{"policy": name, **_total(own)} for name, own in report.by_policy],
        "items": [_item(row) for row in report.rows],
    }


def as_csv(report: Report) -> str:
    """Each cluster has a line, even one with no waste, or that could not be read."""
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS, lineterminator="\n")
    writer.writeheader()
    for cluster in report.clusters:
        empty = {} if cluster.error else {"objects": 0}
        lines: list[dict[str, Any]] = [_item(row) for row in cluster.rows] or [empty]
        lines[0] |= {"note": cluster.error or ". ".join(cluster.notes)}
        for line in lines:
            line |= {"cluster": cluster.name, "status": cluster.status}
            writer.writerow({key: _cell(value) for key, value in line.items()})
    return text.getvalue()


def _cell(value: object) -> object:
    return _FORMULA.sub(r"\1'", printable(value, 4000)) if isinstance(value, str) else value


def _counts(total: Sum) -> dict[str, Any]:
    return {
        "objects": total.objects,
        **{state: total.states[state] for state in STATES},
        "gib": total.gib,
        "unpriced": total.unpriced,
        "unpricedGib": total.unpriced_gib,
    }


def _total(total: Sum) -> dict[str, Any]:
    costs = {currency: cents / 100 for currency, cents in total.cents.items()}
    return {**_counts(total), "monthlyCosts": costs}


def _item(row: Row) -> dict[str, Any]:
    currency = next(iter(row.sum.cents), None)
    return {
        "cluster": row.cluster,
        "namespace": row.namespace,
        "policy": row.policy,
        **_counts(row.sum),
        "monthlyCost": row.sum.cents[currency] / 100 if currency else None,
        "currency": currency,
    }
