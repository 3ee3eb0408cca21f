"""Wording a pause."""

from gcd.core.model.objects import format_time
from gcd.core.model.state import Pause


def pause_line(pause: Pause) -> str:
    by = f" by {pause.by}" if pause.by else ""
    until = f" until {format_time(pause.until)}" if pause.until else ""
    why = f": {pause.why}" if pause.why else ""
    scope = f"policy {pause.policy}" if pause.policy else "gcd"
    return f"{scope} paused{by} at {format_time(pause.at)}{until}{why}"
