"""Each tool's spelling of a TTL and of a time, and what its preset counts from."""

from datetime import UTC, datetime

import pytest

from gcd.core.model.objects import Object, format_time
from gcd.core.reading.ttl_formats import SPELLINGS, Lifetime
from gcd.policy.duration import NEVER
from gcd.policy.loader import parse_config
from gcd.sandbox import bodies
from tests.support.core import START, Table

HOUR, DAY = 3600, 86400
MIDNIGHT = datetime(2026, 2, 25, tzinfo=UTC).timestamp()
MORNING = MIDNIGHT + 9 * HOUR + 26 * 60 + 14
NONSENSE = ("", "-1h", "1", "h", "1h-", "1e3s", "\uff11h", "3651d", "9" * 400 + "s", "1y", "1M")

DURATIONS = {
    "gcd": {"0s": 0, "1h30m": 5400, "1.5d": 1.5 * DAY, "never": NEVER, "Forever": NEVER},
    "kube-janitor": {
        "120s": 120,
        "5m": 300,
        "8h": 8 * HOUR,
        "07d": 7 * DAY,
        "2w": 14 * DAY,
        **dict.fromkeys(("forever", "FOREVER", "0s", "00d"), NEVER),
    },
    "kyverno": {
        "0": 0,
        "0s": 0,
        "0d": 0,
        "1h30m": 5400,
        "1.5h": 5400,
        "500ms": 0.5,
        "1m": 60,
        "2d": 2 * DAY,
        "2days": 2 * DAY,
        "3wk": 21 * DAY,
        "1w2d3h": 9 * DAY + 3 * HOUR,
    },
    "ttl-controller": {"0": 0, "0s": 0, "1.5h": 5400, "1w2d12h": 9.5 * DAY, "30m1d": DAY + 1800},
}
REFUSED = {
    "gcd": ("0", "1month"),
    "kube-janitor": ("0", "1h30m", "1.5h", "1H", " 1h", "500ms", "never", "2026-02-25"),
    "kyverno": (
        *("1.5d", "1.5h2d", "1y2d", "2months", "forever"),
        *("2026-02-30", "2026-02-25T09:26:14Z", "2026-02-25T0926Z", "2026-02-25T092614"),
    ),
    "ttl-controller": ("2days", "1H", "1h 30m", "forever", "2026-02-25"),
}


@pytest.mark.parametrize(
    ("tool", "text"), [(tool, text) for tool, texts in DURATIONS.items() for text in texts]
)
def test_a_duration_is_read_as_its_tool_reads_it(tool, text):
    assert SPELLINGS[tool].ttl(text) == Lifetime(after=DURATIONS[tool][text])


@pytest.mark.parametrize("tool", SPELLINGS)
def test_what_its_tool_would_refuse_or_misread_is_refused(tool):
    for text in (*REFUSED[tool], *NONSENSE):
        with pytest.raises(ValueError, match=r"^(a duration|one whole number) "):
            pytest.fail(f"{text!r} was read as {SPELLINGS[tool].ttl(text)}")


def test_kyvernos_label_may_hold_a_time():
    assert SPELLINGS["kyverno"].ttl("2026-02-25T092614Z") == Lifetime(at=MORNING)
    assert SPELLINGS["kyverno"].ttl("2026-02-25") == Lifetime(at=MIDNIGHT)


@pytest.mark.parametrize(
    ("tool", "text", "time"),
    [
        ("kube-janitor", "2026-02-25T09:26:14Z", MORNING),
        ("kube-janitor", "2026-02-25T09:26", MORNING - 14),
        ("kube-janitor", "2026-02-25", MIDNIGHT),
        ("ttl-controller", "2026-02-25T09:26:14Z", MORNING),
        ("ttl-controller", "2026-02-25T10:26:14.5+01:00", MORNING + 0.5),
        ("gcd", "2026-02-25T092614Z", MORNING),
        ("gcd", "2026-02-25", MIDNIGHT),
        ("gcd", "never", NEVER),
    ],
)
def test_a_time_is_read_as_its_tool_reads_it(tool, text, time):
    assert SPELLINGS[tool].moment(text) == time


@pytest.mark.parametrize(
    ("tool", "text"),
    [
        ("kube-janitor", "2026-02-25T09:26:14+01:00"),
        ("kube-janitor", "2026-02-25T09:26:14.5Z"),
        ("kube-janitor", "2026-02-25T09:26:14"),
        ("kube-janitor", "2026-02-25T09:26Z"),
        ("kube-janitor", "2026-02-30"),
        ("kube-janitor", "forever"),
        ("ttl-controller", "2026-02-25"),
        ("ttl-controller", "2026-02-25T09:26:14"),
        ("gcd", "2026-02-25T09:26"),
        ("gcd", "25.02.2026"),
    ],
)
def test_a_time_that_its_tool_would_refuse_is_refused(tool, text):
    with pytest.raises(ValueError, match=r"^a time such as"):
        SPELLINGS[tool].moment(text)


def deadline(entry, annotations):
    """Under a preset, in seconds after the creation of an object. A fault gives its reason."""
    body = bodies.config_map("c", "apps", annotations=annotations)
    body["metadata"]["creationTimestamp"] = format_time(START)
    table = Table(*parse_config(f"policies: [{{{entry}}}]").policies)
    found = table.projector("ConfigMap").entry(Object.of(body), START)
    [term] = found.terms
    return term.fault.reason if term.fault else term.deadline(found.created) - START


@pytest.mark.parametrize(
    ("ttl", "expires", "after"),
    [("1h", DAY, HOUR), ("1w", DAY, DAY), ("forever", DAY, DAY), ("0s", DAY, DAY), ("", DAY, DAY)],
)
def test_of_kube_janitors_two_annotations_the_earlier_wins(ttl, expires, after):
    marks = {"janitor/ttl": ttl, "janitor/expires": format_time(START + expires)}
    assert deadline("preset: kube-janitor", marks) == after


@pytest.mark.parametrize(("deployed", "after"), [(DAY, DAY + HOUR), (-DAY, HOUR), (None, HOUR)])
def test_kube_janitor_counts_from_a_deployment_only_if_it_is_later(deployed, after):
    entry = "preset: kube-janitor, expire: {from: {annotation: deployed, default: created}}"
    marks = {"deployed": format_time(START + deployed)} if deployed else {}
    assert deadline(entry, {"janitor/ttl": "1h", **marks}) == after


@pytest.mark.parametrize("text", ["2020-01-01", "2027-06-01T09:26"])
def test_a_deployment_time_in_another_form_never_brings_the_end_forward(text):
    entry = "preset: kube-janitor, expire: {from: {annotation: deployed, default: created}}"
    assert deadline(entry, {"janitor/ttl": "1h", "deployed": text}) >= HOUR


@pytest.mark.parametrize(
    ("refreshed", "after"),
    [
        (format_time(START + DAY), DAY + HOUR),
        (format_time(START - DAY), HOUR - DAY),
        ("yesterday", "malformed-expiry"),
    ],
)
def test_the_ttl_controller_counts_from_the_last_refresh(refreshed, after):
    marks = {"ttl": "1h", "refreshed-at": refreshed}
    marks = {f"k8s-ttl-controller.twin.sh/{key}": value for key, value in marks.items()}
    assert deadline("preset: ttl-controller", marks) == after
