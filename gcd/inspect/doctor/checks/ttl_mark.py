"""TTL marks that can't be read, or that nothing will act on."""

from typing import NamedTuple

from gcd.core.model import keys, kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Meta
from gcd.core.model.refs import Ref
from gcd.core.reading.ttl_formats import Lifetime
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.examination import Examination
from gcd.inspect.doctor.ttl_readers import PolicyReader, PolicyReaders, installed_tools
from gcd.inspect.ttl_marks import GCD, TtlMark, carried, is_marked, marks_on, spell_mark
from gcd.policy.duration import NEVER


class _Marked(NamedTuple):
    kind: Kind
    meta: Meta
    mark: TtlMark
    readers: list[PolicyReader]

    def __str__(self) -> str:
        return spell_mark(self.kind.id, self.mark.carrier, self.mark.key, self.mark.value)


async def run(exam: Examination) -> None:
    exam.note_scan_gaps()
    config = exam.options.config
    policies = PolicyReaders(config, exam.scan.catalog) if config else None
    marks: dict[Ref, list[TtlMark]] = {}
    for kind, meta in exam.scan:
        _check_keep_until(exam, kind, meta)
        if is_marked(meta):
            marks[Ref(kind.id, meta.namespace, meta.name)] = marks_on(meta)
    unclaimed: list[_Marked] = []
    for kind, meta in exam.scan if marks else ():
        own = marks.get(Ref(kind.id, meta.namespace, meta.name), [])
        for mark in own if not meta.deletion_timestamp else ():
            # A controller copies marks to its children, and one finding is enough.
            if not any(mark in marks.get(ref, ()) for ref in _parents(exam, kind, meta)):
                marked = _Marked(
                    kind, meta, mark, policies.of(kind, meta, mark) if policies else []
                )
                unclaimed += [marked] * _needs_a_tool(exam, marked, own)
    if unclaimed and (installed := await installed_tools(exam)) is not None:
        for marked in unclaimed:
            _check_somebody_acts(exam, marked, installed)


def _parents(exam: Examination, kind: Kind, meta: Meta) -> list[Ref]:
    if kind.id == kinds.ENDPOINTS:
        return [Ref(kinds.SERVICE, meta.namespace, meta.name)]
    return [owner.ref for owner in exam.owners.of(meta)]


def _check_keep_until(exam: Examination, kind: Kind, meta: Meta) -> None:
    for carrier, value in carried(meta, keys.KEEP_UNTIL):
        if keys.kept_until({keys.KEEP_UNTIL: value}) == NEVER:
            message = (
                f"Its {spell_mark(kind.id, carrier, keys.KEEP_UNTIL, value)} is not a time such as "
                "2027-02-25T09:30:00Z, or a date. gcd keeps the object until that is corrected."
            )
            _report(exam, "unreadable-keep-until", kind, meta, message)


def _needs_a_tool(exam: Examination, marked: _Marked, beside: list[TtlMark]) -> bool:
    """Report what is wrong with a mark itself. Return whether it is sound, and not enforced."""
    kind, meta, mark, readers = marked
    tool = mark.tool
    twins = [x for x in beside if x.key == mark.key and x != mark and x.carrier in tool.carriers]
    if not readers and mark.carrier not in tool.carriers:
        if not twins:
            message = (
                f"Its {marked} does nothing: {tool.name} and the {tool.preset} preset read that "
                f"key only among the {tool.carriers[0]}s. Once it is moved there, the object may "
                "be past its time at once."
            )
            _report(exam, "misplaced-ttl", kind, meta, message)
        return False
    spelling, role = (readers[0].format, readers[0].role) if readers else (tool.format, mark.role)
    if not mark.value and spelling == "kube-janitor":
        return False  # to that tool, an empty mark is none
    try:
        lifetime = mark.read(spelling, role)
    except ValueError as expected:
        message = f"Its {marked} is not {expected}. gcd holds such an object, and guesses nothing."
        if spelling == "kyverno":
            message += " Kyverno skips what it doesn't know in a value: to it, 1.5d is five days."
        _report(exam, "unreadable-ttl", kind, meta, message)
        return False
    if twins and _differs(twins[0], marked, lifetime):
        if mark.carrier == "label":
            message = f"Its {marked} and the annotation of that name disagree, so gcd holds it."
            _report(exam, "unreadable-ttl", kind, meta, message)
        return False
    enforced = any(reader.enforces for reader in readers)
    repeated = bool(twins) and mark.carrier != "label"
    return role != "from" and lifetime != Lifetime() and not (enforced or repeated)


def _differs(twin: TtlMark, marked: _Marked, lifetime: Lifetime) -> bool:
    try:
        return twin.read(marked.mark.tool.format, marked.mark.role) != lifetime
    except ValueError:
        return False  # it has a finding of its own


def _check_somebody_acts(exam: Examination, marked: _Marked, installed: set[str]) -> None:
    kind, meta, mark, readers = marked
    tool, shell = mark.tool, exam.shell
    if tool is not GCD and tool.name in installed:
        return
    absent = "" if tool is GCD else f"{tool.name} is not running here, and "
    if readers:
        message = (
            f"Nothing acts on its {marked}: {absent}policy {readers[0].policy} only reports. "
            "Give it `mode: enforce` once its plan, which the command shows, is right."
        )
        exam.report("info", "ttl-only-reported", kind, meta, message, fixes.look(shell.gcd("plan")))
        return
    if exam.options.config is not None:
        why = "no policy of the config covers it"
    elif GCD.name in installed:
        exam.skip("gcd is installed; give its config with -c to see which TTL marks it leaves out")
        return
    else:
        why = "no gcd was found in the cluster"
    message = (
        f"Nothing acts on its {marked}: {absent}{why}. `- preset: {tool.preset}` reads such "
        "marks: add it to the config. The command shows what it would do."
    )
    if not kinds.in_wildcard(kind) and kind.id != kinds.NAMESPACE:
        message += f' "*" leaves out a {kind.name}, so check that the policy names its kind.'
    exam.report("warning", "ttl-ignored", kind, meta, message, fixes.plan_of_presets(shell))


def _report(exam: Examination, reason: str, kind: Kind, meta: Meta, message: str) -> None:
    """Only its author knows what was meant, and a corrected mark may delete the object."""
    message += " The fix opens it in an editor."
    exam.report("warning", reason, kind, meta, message, fixes.edit(exam.shell, kind, meta))
