"""What only one object should have at a time, and how a restored one gives way to a newer one."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from gcd.core.model import kinds
from gcd.core.model.objects import Body, dig
from gcd.core.model.refs import Ref
from gcd.repair.restore.names import kind_of

_DEFAULT_MARKS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
    "ingressclass.kubernetes.io/is-default-class",
)


@dataclass(frozen=True)
class Exclusive:
    name: str  # the same in every object that has it
    remedy: str = ""
    give_way: Callable[[], object] = lambda: None  # changes the body that it was read from


def exclusives(body: Body) -> list[Exclusive]:
    read = _BY_KIND.get(kind_of(body))
    return list(read(body)) if read else []


def give_way(body: Body, holders: Mapping[str, Ref]) -> list[str]:
    """Take out of the body what another object holds, and return a note on each."""
    notes = []
    for each in exclusives(body):
        if holder := holders.get(each.name):
            each.give_way()
            notes.append(f"{holder} now has {each.name}{each.remedy and ', so '}{each.remedy}")
    return notes


def drop_node_ports(service: Body, refusal: str | None = None) -> list[int]:
    """Take out the node ports that the server's refusal names, or else all, and return them."""
    spec = service.get("spec") or {}
    places = [
        (spec, "healthCheckNodePort"),
        *((port, "nodePort") for port in spec.get("ports", ())),
    ]
    return [
        holder.pop(key)
        for holder, key in places
        if key in holder and (refusal is None or _refuses_port(refusal, holder[key]))
    ]


def _refuses_port(refusal: str, port: int) -> bool:
    return bool(re.search(rf"nodeport(?:: invalid value:)? {port}\b", refusal, re.IGNORECASE))


def _addresses(service: Body) -> Iterator[Exclusive]:
    def drop(address: str) -> None:
        if spec.get("loadBalancerIP") == address:
            del spec["loadBalancerIP"]
        with suppress(KeyError, ValueError):
            spec["externalIPs"].remove(address)
            if not spec["externalIPs"]:
                del spec["externalIPs"]

    spec = service.get("spec") or {}
    given = [each.get("ip") for each in dig(service, "status", "loadBalancer", "ingress") or ()]
    addresses = [spec.get("loadBalancerIP"), *spec.get("externalIPs", ()), *given]
    # Services may share an address, on different ports.
    for address in filter(None, dict.fromkeys(addresses)):
        for port in spec.get("ports", ()):
            name = f"{port.get('protocol', 'TCP')} port {port.get('port')} of {address}"
            yield Exclusive(name, "that address is left out", partial(drop, address))


def _routes(ingress: Body) -> Iterator[Exclusive]:
    of_class = dig(ingress, "spec", "ingressClassName") or "default"
    for rule in dig(ingress, "spec", "rules") or ():
        for path in dig(rule, "http", "paths") or ():
            route = f"{rule.get('host', '*')}{path.get('path', '')}"
            yield Exclusive(f"the route {route} of class {of_class} too")


def _disk(volume: Body) -> Iterator[Exclusive]:
    spec = volume.get("spec") or {}
    if disk := dig(spec, "csi", "volumeHandle") or dig(spec, "awsElasticBlockStore", "volumeID"):
        # Under Delete, its next release would delete the disk from under the other volume.
        retain = partial(spec.update, persistentVolumeReclaimPolicy="Retain")
        yield Exclusive(f"the disk {disk}", "this one's reclaim policy is Retain", retain)


def _default_role(body: Body) -> Iterator[Exclusive]:
    annotations = dig(body, "metadata", "annotations") or {}
    for holder, key in [(body, "globalDefault"), *((annotations, key) for key in _DEFAULT_MARKS)]:
        if holder.get(key) in (True, "true"):
            yield Exclusive("the default's role", f"{key} is left out", partial(holder.pop, key))


_BY_KIND: dict[str, Callable[[Body], Iterator[Exclusive]]] = {
    "Service": _addresses,
    "Ingress.networking.k8s.io": _routes,
    kinds.VOLUME: _disk,
    "StorageClass.storage.k8s.io": _default_role,
    "IngressClass.networking.k8s.io": _default_role,
    "PriorityClass.scheduling.k8s.io": _default_role,
}
