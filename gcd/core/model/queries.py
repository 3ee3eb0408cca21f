"""The questions that a decision can put to the API server or to a cloud."""

import msgspec

from gcd.core.model.refs import Alone, Linked, Selection


class Lookup(msgspec.Struct, frozen=True):
    """Is this object there, or one that matches? It gives those that it found first."""

    wanted: Linked


class Selected(msgspec.Struct, frozen=True):
    """Which objects match? It gives them all."""

    wanted: Selection


class Current(msgspec.Struct, frozen=True):
    """Does the index have every change to this kind so far? The answer is empty, or Unknown."""

    kind: str


class Discovery(msgspec.Struct, frozen=True):
    """Which kinds does the cluster serve now?"""


class Census(msgspec.Struct, frozen=True):
    """Which objects of this kind point at the disks of this policy's cloud?"""

    policy: str
    kind: str


class Reread(msgspec.Struct, frozen=True):
    """Read something in a cloud into its inventory again. The answer is empty, or Unknown."""

    key: Alone
    whole: bool  # with what belongs to it, such as a disk's snapshots


class Unknown(msgspec.Struct, frozen=True):
    """The answer when a read fails. It never deletes."""

    why: str
    syncing: bool = False


Query = Lookup | Selected | Current | Discovery | Census | Reread
