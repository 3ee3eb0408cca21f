"""The labels and annotations with which gcd and three other tools give an object a TTL."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from gcd.core.model import kinds
from gcd.core.model.objects import Meta
from gcd.core.model.text import printable
from gcd.core.reading.ttl_formats import SPELLINGS, Lifetime
from gcd.policy.expiry import Format

Carrier = Literal["label", "annotation"]
Role = Literal["after", "at", "from"]  # the key under `expire` that reads it

# A longer value on a Secret is no TTL, and may hold its data.
_LONGEST_SHOWN_OF_A_SECRET = 40


class Tool(NamedTuple):
    name: str
    preset: str
    format: Format
    carriers: tuple[Carrier, ...]
    keys: dict[str, Role]
    signs: tuple[str, ...] = ()  # parts of the name or of the image of the workload that runs it


GCD = Tool(
    "gcd", "gcd-ttl", "gcd", ("label", "annotation"), {"gcd/ttl": "after", "gcd/expires": "at"}
)
TOOLS = (
    GCD,
    Tool(
        "kube-janitor",
        "kube-janitor",
        "kube-janitor",
        ("annotation",),
        {"janitor/ttl": "after", "janitor/expires": "at"},
        ("kube-janitor",),
    ),
    Tool(
        "Kyverno's cleanup controller",
        "kyverno-ttl",
        "kyverno",
        ("label",),
        {"cleanup.kyverno.io/ttl": "after"},
        ("kyverno-cleanup-controller", "kyverno/cleanup-controller"),
    ),
    Tool(
        "k8s-ttl-controller",
        "ttl-controller",
        "ttl-controller",
        ("annotation",),
        {
            "k8s-ttl-controller.twin.sh/ttl": "after",
            "k8s-ttl-controller.twin.sh/refreshed-at": "from",
        },
        ("k8s-ttl-controller",),
    ),
)
TTL_KEYS = {key: tool for tool in TOOLS for key in tool.keys}


class TtlMark(NamedTuple):
    key: str
    carrier: Carrier
    value: str

    @property
    def tool(self) -> Tool:
        return TTL_KEYS[self.key]

    @property
    def role(self) -> Role:
        return self.tool.keys[self.key]

    def read(self, format: Format, role: Role) -> Lifetime:
        """Raises ValueError, whose text says what was expected."""
        spelling = SPELLINGS[format]
        if role == "after":
            return spelling.ttl(self.value)
        return Lifetime(at=spelling.moment(self.value))


def carried(meta: Meta, key: str) -> Iterator[tuple[Carrier, str]]:
    if meta.labels and key in meta.labels:
        yield "label", meta.labels[key]
    if meta.annotations and key in meta.annotations:
        yield "annotation", meta.annotations[key]


def marks_on(meta: Meta) -> list[TtlMark]:
    return [TtlMark(key, *found) for key in TTL_KEYS for found in carried(meta, key)]


def is_marked(meta: Meta) -> bool:
    return not all(TTL_KEYS.keys().isdisjoint(x or ()) for x in (meta.labels, meta.annotations))


def spell_mark(kind: str, carrier: str, key: str, value: str) -> str:
    hidden = kind == kinds.SECRET and len(value) > _LONGEST_SHOWN_OF_A_SECRET
    return f"{carrier} {key}" + ("" if hidden else f" '{printable(value, 80)}'")
