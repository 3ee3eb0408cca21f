"""Volumes that `keepData` set to Retain, and that nothing will hand back to their driver."""

from dataclasses import replace

from gcd.core.causes.data_expired import LAPSES
from gcd.core.model import keys, kinds
from gcd.core.model.data_hold import RETAIN, DataHold, read_data_hold
from gcd.core.model.objects import Object, dig, parse_time
from gcd.core.rules import Rules
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.examination import Examination
from gcd.inspect.doctor.fixes import Fix
from gcd.inspect.doctor.hand_back import HandBack
from gcd.policy.duration import format_duration

_IDLE = "it is not running, is paused, or may not patch PersistentVolumes"


async def run(exam: Examination) -> None:
    if kinds.VOLUME not in exam.scan.failures and not any(
        keys.DATA_HOLD in (meta.annotations or ()) for meta in exam.scan.of(kinds.VOLUME)
    ):
        return
    now, config = await exam.now(), exam.options.config
    rules = Rules(config, exam.scan.catalog) if config else None
    leaving = {meta.uid for _, meta in exam.scan if meta.deletion_timestamp}
    volumes = await exam.bodies(kinds.VOLUME)
    hand_back = await HandBack.of(exam, [volume for _, volume in volumes], now)
    for kind, volume in volumes:
        if not is_held(volume) or volume.metadata.deletion_timestamp:
            continue
        hold = read_data_hold(volume.metadata.annotations or {}, volume.metadata.uid)
        if fault := _fault(volume, hold, rules) or _delay(exam, hold, leaving, now):
            reason, why = fault
            message = (
                f"gcd set it to Retain to keep a claim's data, but {why}. Its disk stays until "
                f"somebody sets the reclaim policy back{f' to {hold.previous}' if hold else ''}, "
                "which may destroy the data, so look at it first."
            )
            fix = fixes.describe(exam.shell, kind, volume.metadata)
            if reason in ("hold-stalled", "hold-overdue") and hold:
                message += " Or get that gcd working: the command shows how it is."
                fix = _status_of(exam, hold)
            elif (
                reason == "hold-abandoned"
                and _has_run_out(hold, now)
                and not hand_back.obstacle(volume)
            ):
                message += (
                    " Its time is over, and the fix sets Delete: its driver then deletes the "
                    "volume, the disk and the data, with no snapshot."
                )
                fix = hand_back.fix(kind, volume)
            exam.report("warning", reason, kind, volume.metadata, message, fix)


def _status_of(exam: Examination, hold: DataHold) -> Fix:
    config, shell = exam.options.config, exam.shell
    if config is None or config.instance.name != hold.instance:
        shell = replace(shell, config=None, gcd_namespace=None, gcd_name=hold.instance)
    return fixes.look(shell.gcd("status"))


def _has_run_out(hold: DataHold | None, now: float) -> bool:
    """Whether gcd would have had the disk deleted by now."""
    until = parse_time(hold.until) if hold and hold.previous == "Delete" else None
    return until is not None and until < now


def is_held(volume: Object) -> bool:
    retained = dig(volume.body, "spec", "persistentVolumeReclaimPolicy") == RETAIN
    return retained and keys.DATA_HOLD in (volume.metadata.annotations or ())


def _fault(volume: Object, hold: DataHold | None, rules: Rules | None) -> tuple[str, str] | None:
    if hold is None:
        why = "is damaged, of a later release, or copied from another volume, as by a restore"
        return "hold-unreadable", f"its {keys.DATA_HOLD} {why}"
    if not dig(volume.body, "spec", "claimRef", "uid"):
        return "hold-unclaimed", "its claimRef has been cleared, so gcd leaves it alone"
    if rules is not None and rules.config.instance.name == hold.instance:
        keeper = rules.data_keeper(hold)
        if keeper is None or not keeper.rules[0].enforces:
            return "hold-abandoned", "no enforcing policy of the config looks after it any more"
    return None


def _delay(
    exam: Examination, hold: DataHold | None, leaving: set[str], now: float
) -> tuple[str, str] | None:
    """A gcd that works starts a hold's time once the claim is gone, and ends it on time."""
    if hold is None or {hold.claim_uid, hold.root_uid} & leaving:
        return None
    until, who = parse_time(hold.until), f"the gcd named {hold.instance[:63]!r}"
    late = now - ((parse_time(hold.since) or 0.0) + LAPSES if until is None else until)
    if late <= exam.options.stuck_after:
        return None
    if until is None:
        return "hold-stalled", f"{who} has neither begun nor ended that time: {_IDLE}"
    why = f"that time ended {format_duration(late)} ago, and {who} has not released it"
    return "hold-overdue", f"{why}: {_IDLE}, or its window is closed"
