"""The claims and attachments that name each volume, listed once for all the checks."""

import asyncio

from gcd.core.model import kinds
from gcd.core.references.rows import text
from gcd.inspect.doctor.fixes import named
from gcd.inspect.doctor.reader import Reader
from gcd.inspect.doctor.scan import Scan
from gcd.ports.cluster import ClusterError

_USER_FIELDS = {
    kinds.CLAIM: ("volumeName",),
    kinds.ATTACHMENT: ("source", "persistentVolumeName"),
}


class VolumeUsers:
    def __init__(self, reader: Reader, scan: Scan) -> None:
        self._reader = reader
        self._scan = scan
        self._listing: asyncio.Task[dict[str, str] | None] | None = None

    async def read(self) -> dict[str, str] | None:
        """By volume, in all namespaces. None if they can't be read.

        A claim that waits for a volume counts, as that is a recovery under way.
        """
        if self._listing is None:
            self._listing = asyncio.create_task(self._list())
        return await self._listing

    async def _list(self) -> dict[str, str] | None:
        users = {}
        for name, field in _USER_FIELDS.items():
            kind = self._scan.catalog.kinds.get(name)
            if kind is None:
                continue
            try:
                for each in await self._reader.bodies(kind, ""):
                    users[text(each.body, "spec", *field)] = named(kind, each.metadata)
            except ClusterError:
                return None
        return users
