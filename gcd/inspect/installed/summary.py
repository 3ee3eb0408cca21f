"""All that `gcd status` says of an installation, as data."""

from typing import Any

from gcd.core.model.bulletin import Figures
from gcd.core.model.objects import format_time
from gcd.core.model.state import Act, Pause
from gcd.inspect.installed.figures import outcomes
from gcd.inspect.installed.health import Concern
from gcd.inspect.installed.installation import Installation
from gcd.inspect.shell import spelled


def mode_of(found: Installation) -> str:
    if found.config is None:
        return "unknown"
    return "enforce" if found.config.writes else "report"


def policy_rows(found: Installation, figures: tuple[Figures, ...]) -> list[dict[str, Any]]:
    """Counts are None where nothing has counted them."""
    config, counted = found.config, {each.policy: each for each in figures}
    policies = {each.name: each for each in config.policies} if config else {}
    rows = []
    for name in policies or counted:
        own, trip = counted.get(name), found.state.of(name).trip
        counts = outcomes(own) if own else {}
        enforced = config.enforces(policies[name]) if config and policies else None
        rows.append(
            {
                "policy": name,
                "mode": {True: "enforce", False: "report", None: "unknown"}[enforced],
                "paused": enforced is not False and found.state.pause_of([name]) is not None,
                "tripped": enforced is not False and trip is not None,
                "matched": own.matched if own else None,
                "due": counts.get("collect"),
                "waiting": counts.get("wait"),
                "held": counts.get("hold"),
                "kept": counts.get("keep"),
            }
        )
    return rows


def status_document(
    found: Installation, listed: list[Concern], figures: tuple[Figures, ...], counted_by: str
) -> dict[str, Any]:
    bulletin, current = found.bulletin, found.current
    return {
        "instance": {"namespace": found.home.namespace, "name": found.home.name},
        "presence": found.presence.value,
        "leader": found.leader or (current.identity if current and current.leads else None),
        "release": bulletin.release if bulletin else None,
        "mode": mode_of(found),
        "configFrom": found.origin or None,
        "lastSeen": _time(found.last_seen),
        "publishedAt": _time(bulletin.at if bulletin else 0),
        "current": current is not None,
        "countedBy": counted_by or None,
        "needsPerson": any(each.needs_person for each in listed),
        "concerns": [each.document() for each in listed],
        "policies": policy_rows(found, figures),
        "pauses": [pause_document(each) for each in found.state.all_pauses],
        "failingKinds": [
            {"kind": each.kind, "error": each.error, "forbidden": each.forbidden}
            for each in (current.failing_kinds if current else ())
        ],
        "failingWrites": [
            {
                "object": spelled(each.subject),
                "policy": each.policy,
                "operation": each.operation,
                "error": each.error,
                "since": _time(each.since),
                "nextTry": _time(each.retry_at),
            }
            for each in (current.failing_writes if current else ())
        ],
        "acts": [act_document(each) for each in reversed(found.state.acts)],
    }


def pause_document(pause: Pause) -> dict[str, Any]:
    times = {"since": _time(pause.at), "until": _time(pause.until or 0)}
    return {"policy": pause.policy or None, "by": pause.by, "why": pause.why, **times}


def act_document(act: Act) -> dict[str, Any]:
    return {"time": _time(act.at), "by": act.by, "what": act.what, "why": act.why}


def _time(seconds: float) -> str | None:
    return format_time(seconds) if seconds else None
