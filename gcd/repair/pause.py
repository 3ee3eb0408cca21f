"""Pausing and resuming, with a note of who did it, when and why."""

from gcd.core.model.objects import format_time
from gcd.core.model.state import Act, Pause, State

MOST_PAUSES = 50


class TooManyPausesError(Exception):
    pass


def paused(state: State, pause: Pause) -> State:
    """An earlier pause stays, with its own reason and its own end."""
    if pause in state.all_pauses:
        return state
    same = (pause.policy, pause.by, pause.why)
    others = [each for each in state.all_pauses if not _is_outdone(each, same, pause.until)]
    if len(others) >= MOST_PAUSES and (pause.policy or state.pause):
        raise TooManyPausesError(f"there are {MOST_PAUSES} pauses already")
    until = f" until {format_time(pause.until)}" if pause.until else ""
    act = Act(pause.at, pause.by, f"paused {_scope(pause.policy)}{until}", pause.why)
    return state.with_pauses([*others, pause]).noting(act)


def lifted_by(state: State, policy: str | None) -> list[Pause]:
    """The pauses that a resume ends: one policy's, those of all of gcd (""), or every one."""
    return [each for each in state.all_pauses if policy in (None, each.policy)]


def resumed(state: State, policy: str | None, act: Act) -> State:
    if not (lifted := lifted_by(state, policy)):
        return state
    return state.with_pauses(each for each in state.all_pauses if each not in lifted).noting(act)


def resumption(now: float, by: str, policy: str | None, why: str) -> Act:
    return Act(now, by, f"resumed {'everything' if policy is None else _scope(policy)}", why)


def _is_outdone(earlier: Pause, same: tuple[str, str, str], until: float | None) -> bool:
    """Whether a new pause only repeats or extends this one, as a script's would."""
    longer = until is None or (earlier.until is not None and until >= earlier.until)
    return (earlier.policy, earlier.by, earlier.why) == same and longer


def _scope(policy: str) -> str:
    return f"policy {policy}" if policy else "gcd"
