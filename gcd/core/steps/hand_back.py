"""Handing a Released volume back to its CSI driver, which deletes its storage and then it."""

from gcd.core.model.candidate import Candidate, Ruling
from gcd.core.model.verdict import Action, Operation
from gcd.core.steps import patches


def step(candidate: Candidate) -> Ruling:
    """The claimRef stays, as the driver finds its Secret by that."""
    patch = patches.merge(candidate.entry.uid, candidate.entry.version, {})
    patch["spec"] = {"persistentVolumeReclaimPolicy": "Delete"}
    return Ruling(candidate.cause, candidate, Action(Operation.RECLAIM, patch))
