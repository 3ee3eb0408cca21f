"""Running a command in a Pod, as `kubectl exec` does, over the API server's websocket."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp
import msgspec

from gcd.core.model.catalog import Kind
from gcd.kube.cluster import KubeCluster
from gcd.kube.errors import failure
from gcd.kube.paths import object_path

POD = Kind("", "v1", "Pod", "pods", namespaced=True)
MAX_OUTPUT_BYTES = 1 << 30
SILENCE_TIMEOUT = 600.0

# Version 5 adds only a way to close standard input, and older servers don't know it.
_PROTOCOL = "v4.channel.k8s.io"
_STDOUT, _STDERR, _STATUS = 1, 2, 3


@dataclass(frozen=True)
class Finished:
    stdout: bytearray
    stderr: str
    error: str  # the runtime's word on why it failed; empty if it exited with 0


async def execute(
    cluster: KubeCluster, namespace: str, pod: str, container: str, command: Sequence[str]
) -> Finished:
    query = [("container", container), ("stdout", "true"), ("stderr", "true")]
    query += [("command", word) for word in command]
    path = f"{object_path(POD, namespace, pod)}/exec?{urlencode(query, quote_via=quote)}"
    async with cluster.websocket(path, _PROTOCOL, SILENCE_TIMEOUT) as socket:
        return await _collect(socket)


async def _collect(socket: aiohttp.ClientWebSocketResponse) -> Finished:
    channels = {_STDOUT: bytearray(), _STDERR: bytearray(), _STATUS: bytearray()}
    while (message := await socket.receive(SILENCE_TIMEOUT)).type is aiohttp.WSMsgType.BINARY:
        if message.data and message.data[0] in channels:
            channels[message.data[0]] += message.data[1:]
        if sum(map(len, channels.values())) > MAX_OUTPUT_BYTES:
            raise failure("the command in the Pod printed more than the limit of 1 GiB")
    if not channels[_STATUS]:
        raise failure("lost the connection to the Pod before the command ended")
    stderr = channels[_STDERR].decode(errors="replace")
    return Finished(channels[_STDOUT], stderr, _error_of(bytes(channels[_STATUS])))


def _error_of(content: bytes) -> str:
    try:
        status = msgspec.json.decode(content, type=dict[str, Any])
    except (msgspec.MsgspecError, ValueError):
        return "the runtime's answer was not a Status"
    return "" if status.get("status") == "Success" else str(status.get("message") or "it failed")
