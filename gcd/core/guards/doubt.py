"""Keeps what its cause can't be sure of, such as an object whose owner can't be read."""

from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate
from gcd.core.model.verdict import Finding


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    return None if candidate.cause.outcome == "collect" else candidate.cause
