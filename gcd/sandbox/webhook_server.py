"""A webhook's server that is up, and serves no path."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from gcd.core.model.objects import Body
from gcd.sandbox import bodies
from gcd.sandbox.api import Api
from gcd.sandbox.certificates import self_signed
from gcd.sandbox.errors import SandboxError


def add_endpoint(api: Api, service: Body) -> None:
    """Only a record: the API server dials the Service's own IP, which is on loopback."""
    name, namespace = service["metadata"]["name"], service["metadata"]["namespace"]
    api.create(
        bodies.resource(
            "discovery.k8s.io/v1",
            "EndpointSlice",
            name,
            namespace,
            labels={"kubernetes.io/service-name": name},
            addressType="IPv4",
            endpoints=[{"addresses": ["192.0.2.1"], "conditions": {"ready": True}}],
        )
    )


@contextmanager
def server_with_no_paths(
    api: Api, name: str, namespace: str, folder: Path
) -> Iterator[tuple[int, bytes, list[str]]]:
    """A Service that answers 404. Gives its port, its CA and the paths that were asked for."""
    calls: list[str] = []

    class NotFound(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            calls.append(self.path)
            self.send_error(404)

        def log_message(self, *_: object) -> None:
            pass

    service = api.create(bodies.service(name, namespace))
    add_endpoint(api, service)
    certificate = self_signed(folder, name, f"{name}.{namespace}.svc")
    address = service["spec"]["clusterIP"]
    try:
        server = ThreadingHTTPServer((address, 0), NotFound)
    except OSError as error:
        raise SandboxError(f"can't listen on the loopback address {address}: {error}") from error
    with server:
        server.socket = certificate.server_context().wrap_socket(server.socket, server_side=True)
        api.patch(service, {"spec": {"ports": [{"port": server.server_port}]}})
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_port, certificate.path.read_bytes(), calls
        finally:
            server.shutdown()
