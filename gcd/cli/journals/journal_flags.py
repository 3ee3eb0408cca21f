"""The flags that `history` and `restore` share, and how their values are read."""

import re
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import typer

from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.core.model.refs import Ref
from gcd.policy.duration import parse_duration

_WHERE = "Where the journal is"
_MOMENT = "a time such as 2026-01-31T12:00:00Z, or this long ago, such as 2h."
_SELECTED = re.compile(r"([^/\[]+)(?:/([^/\[]+))?\[(.+)\]")
# The journal is read with no cluster to ask for these.
_SHORT_NAMES = {
    "cj": "CronJob",
    "cm": "ConfigMap",
    "crd": "CustomResourceDefinition",
    "crds": "CustomResourceDefinition",
    "deploy": "Deployment",
    "ds": "DaemonSet",
    "hpa": "HorizontalPodAutoscaler",
    "ing": "Ingress",
    "netpol": "NetworkPolicy",
    "no": "Node",
    "ns": "Namespace",
    "pdb": "PodDisruptionBudget",
    "po": "Pod",
    "pv": "PersistentVolume",
    "pvc": "PersistentVolumeClaim",
    "quota": "ResourceQuota",
    "rs": "ReplicaSet",
    "sa": "ServiceAccount",
    "sc": "StorageClass",
    "sts": "StatefulSet",
    "svc": "Service",
}

Since = Annotated[str | None, typer.Option("--since", help=f"Only records from {_MOMENT}")]
Until = Annotated[str | None, typer.Option("--until", help=f"Only records up to {_MOMENT}")]
JournalPath = Annotated[
    str | None,
    typer.Option(
        "--journal",
        help="A file, or s3://BUCKET/PREFIX, instead of the config's.",
        rich_help_panel=_WHERE,
    ),
]
InCluster = Annotated[
    bool,
    typer.Option(
        "--in-cluster",
        help="Ask gcd's Pod, through pods/exec. The default with no config.",
        rich_help_panel=_WHERE,
    ),
]
GcdPod = Annotated[
    str | None,
    typer.Option(
        "--gcd-pod", help="gcd's Pod, instead of finding it by label.", rich_help_panel=_WHERE
    ),
]


def parse_period(since: str | None, until: str | None) -> tuple[float | None, float | None]:
    start, end = _parse_moment("--since", since), _parse_moment("--until", until)
    if start is not None and end is not None and start > end:
        raise CommandError(f"--since {since} is later than --until {until}", BAD_USAGE)
    return start, end


def parse_kind(spelling: str) -> str:
    return _SHORT_NAMES.get(spelling.lower(), spelling)


def parse_name(text: str) -> Ref:
    """Read an owner as `history` prints it. A selector takes the place of the name."""
    if selected := _SELECTED.fullmatch(text):
        return Ref(parse_kind(selected[1]), selected[2] or "", selected[3])
    return _parse_path(text)


def parse_names(words: Sequence[str]) -> list[Ref]:
    """Read `KIND/NAME...` or `KIND NAME...`, as kubectl does."""
    if len(words) > 1 and "/" not in words[0]:
        if any("/" in word for word in words):
            raise CommandError("give KIND/NAME for each object, or one KIND and names", BAD_USAGE)
        words = [f"{words[0]}/{name}" for name in words[1:]]
    return list(dict.fromkeys(map(_parse_path, words)))


def _parse_path(text: str) -> Ref:
    parts = text.split("/")
    if len(parts) not in (2, 3) or not all(parts):
        raise CommandError(f"{text!r} is not KIND/NAME or KIND/NAMESPACE/NAME", BAD_USAGE)
    return Ref(parse_kind(parts[0]), parts[1] if len(parts) == 3 else "", parts[-1])


def _parse_moment(flag: str, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        return time.time() - parse_duration(text)
    except ValueError as error:
        cause = str(error)
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError, OSError):
        raise CommandError(
            f"{flag}: {cause}; or give a time such as 2026-01-31T12:00:00Z", BAD_USAGE
        ) from None
