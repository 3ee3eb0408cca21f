"""Whether the Service behind a webhook or an APIService can answer. It is never called."""

import asyncio
from dataclasses import dataclass
from typing import Literal

from gcd.core.model.objects import Body, Object, dig
from gcd.inspect.doctor.fixes import Fix, look
from gcd.inspect.doctor.reader import Reader
from gcd.inspect.doctor.scan import Scan
from gcd.inspect.shell import Shell
from gcd.policy.selector import is_label_value


@dataclass(frozen=True, order=True)
class Address:
    namespace: str
    name: str
    port: int

    @classmethod
    def of(cls, service: Body) -> "Address":
        return cls(service["namespace"], service["name"], service.get("port") or 443)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True)
class Fault:
    reason: Literal["service-missing", "port-missing", "no-endpoints"]
    message: str


class Services:
    def __init__(self, reader: Reader, scan: Scan) -> None:
        self._reader = reader
        self._scan = scan
        self._faults: dict[Address, asyncio.Task[Fault | None]] = {}

    async def fault(self, address: Address) -> Fault | None:
        """Raises ClusterError where it can't be known."""
        if address not in self._faults:
            self._faults[address] = asyncio.create_task(self._examine(address))
        return await self._faults[address]

    def namesakes(self, address: Address) -> list[str]:
        """The other namespaces that have a Service of this name."""
        named = {meta.namespace for meta in self._scan.of("Service") if meta.name == address.name}
        return sorted(named - {address.namespace})

    async def _examine(self, address: Address) -> Fault | None:
        service = None
        # The API server accepts any text here, though no Service could have such a name.
        if is_label_value(address.name) and is_label_value(address.namespace):
            kind = self._scan.catalog.kinds["Service"]
            service = await self._reader.get(kind, address.namespace, address.name, full=True)
        if service is None:
            return Fault("service-missing", f"Service {address} does not exist")
        if dig(service.body, "spec", "type") == "ExternalName":
            return None
        if address.port not in [p.get("port") for p in dig(service.body, "spec", "ports") or ()]:
            return Fault("port-missing", f"Service {address} has no port {address.port}")
        kind = self._scan.catalog.kinds["EndpointSlice.discovery.k8s.io"]
        selector = f"kubernetes.io/service-name={address.name}"
        slices = await self._reader.bodies(kind, address.namespace, selector=selector)
        if any(map(_has_ready_endpoint, slices)):
            return None
        return Fault("no-endpoints", f"Service {address} has no ready endpoints")


def inspect_command(shell: Shell, address: Address) -> Fix:
    scope = f"--namespace={address.namespace}"
    return look(
        shell.kubectl("get", "services,endpointslices,deployments,pods", scope, "-o", "wide")
    )


def _has_ready_endpoint(endpoint_slice: Object) -> bool:
    endpoints = dig(endpoint_slice.body, "endpoints") or ()
    return any(dig(endpoint, "conditions", "ready") is not False for endpoint in endpoints)
