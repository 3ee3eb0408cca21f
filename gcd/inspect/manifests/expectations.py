"""Checking the verdicts that objects are annotated to expect."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, get_args

from gcd.core.facts import Inquiry
from gcd.core.model.objects import dig
from gcd.core.model.reasons import Outcome
from gcd.core.model.refs import Ref
from gcd.core.model.text import printable
from gcd.engine.survey import Survey
from gcd.inspect.manifests.errors import ManifestError, Place
from gcd.inspect.manifests.reading import Manifest
from gcd.inspect.off_board import UNCOVERED, ruled_alone

EXPECT = "gcd/expect"
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
CHOICES = f"{', '.join(OUTCOMES[:-1])} or {OUTCOMES[-1]}"
# In place of a reason, for what Kubernetes deletes after an object that gcd has deleted.
GOES_ALONG = "goes-along"


@dataclass(frozen=True)
class Result:
    subject: Ref
    manifest: Manifest
    expected: str
    outcome: Outcome
    reason: str
    message: str
    policy: str

    @property
    def passed(self) -> bool:
        return self.outcome == self.expected

    def document(self) -> dict[str, Any]:
        place, body = self.manifest.place, self.manifest.body
        return {
            "file": place.file,
            "line": place.line,
            "document": place.document,
            "item": place.item or None,
            "apiVersion": body["apiVersion"],
            "kind": body["kind"],
            "namespace": self.subject.namespace,
            "name": self.subject.name,
            "expected": self.expected,
            "verdict": self.outcome,
            "passed": self.passed,
            "policy": self.policy,
            "reason": self.reason,
            "message": self.message,
        }


def expectations(objects: Mapping[Ref, Manifest]) -> dict[Ref, str]:
    """A misspelt or misplaced annotation is an error, as the test would pass without it."""
    found = {}
    for ref, manifest in objects.items():
        value = dig(manifest.metadata, "annotations", EXPECT)
        if value is None:
            _refuse_slip(manifest.place, ref, manifest.body)
        elif (outcome := value.strip().lower()) in OUTCOMES:
            found[ref] = outcome
        else:
            cause = f"{ref} has {EXPECT}: {printable(value, 30)!r}; write {CHOICES}"
            raise ManifestError(manifest.place, cause)
    return found


def _refuse_slip(place: Place, ref: Ref, body: Any) -> None:
    for key in (each for each in _keys(body) if "/" in each and len(each) < 2 * len(EXPECT)):
        if key == EXPECT:
            raise ManifestError(place, f"{ref} has {EXPECT}, but not in metadata.annotations")
        if get_close_matches(key.lower(), [EXPECT], cutoff=0.85):
            raise ManifestError(place, f"{ref} has {key}; did you mean {EXPECT}?")


def _keys(value: Any) -> Iterator[str]:
    """At any depth, but not in a Secret's or a ConfigMap's data."""
    if isinstance(value, dict):
        yield from value
        value = [v for key, v in value.items() if key not in ("data", "stringData")]
    for child in value if isinstance(value, list) else ():
        yield from _keys(child)


async def check(
    survey: Survey, objects: Mapping[Ref, Manifest], expected: Mapping[Ref, str]
) -> list[Result]:
    """Let every wait run out, and say what became of each object."""
    world = survey.world
    collected = {v.subject: v for wave in await survey.forecast() for v in wave}
    inquiry = Inquiry(world, {}, survey.engine.runtime.now())

    def fate(ref: Ref) -> tuple[Outcome, str, str, str]:
        entry, root = world.index.get(ref), survey.taken_by.get(ref)
        if ref not in collected and root in collected:
            message = f"Kubernetes deletes it along with {root}"
            return "collect", GOES_ALONG, message, collected[root].policy
        verdict = collected.get(ref) or world.board.get(ref)
        if verdict is None:
            if entry is None or not (entry.linkage or entry.terms):
                return UNCOVERED.outcome, UNCOVERED.reason.value, UNCOVERED.message, ""
            verdict = ruled_alone(entry, inquiry)
        return verdict.outcome, verdict.reason.value, verdict.message, verdict.policy

    return [Result(ref, objects[ref], outcome, *fate(ref)) for ref, outcome in expected.items()]
