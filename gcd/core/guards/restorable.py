"""Holds an unused Secret whose data the journal would not keep. Disuse is only ever a guess."""

from gcd.core.facts import Inquiry
from gcd.core.model import kinds
from gcd.core.model.candidate import Candidate
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    if candidate.cause.reason is not Reason.UNUSED or candidate.entry.ref.kind != kinds.SECRET:
        return None
    if inquiry.rules.config.journal.key_file:
        return None
    message = f"{candidate.cause.message}, but without journal.keyFile it could not be restored"
    return Finding(Reason.NOT_RESTORABLE, message)
