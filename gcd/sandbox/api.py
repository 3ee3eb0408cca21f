"""A small synchronous admin client.

It shares no code with `gcd.kube`, so a test never checks that client against itself.
"""

from __future__ import annotations

import builtins
import json
import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import urllib3

from gcd.sandbox import bodies
from gcd.sandbox.bodies import Body
from gcd.sandbox.errors import SandboxError
from gcd.sandbox.waiting import wait_until

__all__ = ["Api", "ApiError", "Body", "wait_until"]

# One object: its body, or apiVersion, kind, name and, if it has one, namespace.
Target = Body | str | None
Patch = Body | list[Body]

_CONNECTIONS = 16
# A watch cache that is still starting answers 429. Nothing else is tried again.
_RETRY = urllib3.Retry(
    total=30,
    connect=0,
    read=0,
    other=0,
    status_forcelist=[429],
    allowed_methods=None,
    raise_on_status=False,
)


class ApiError(SandboxError):
    def __init__(self, request: str, status: int, text: str) -> None:
        super().__init__(f"{request}: {status} {text}")
        self.status = status
        self.text = text


class Api:
    """Safe to share between threads."""

    def __init__(self, url: str, token: str, ca_path: Path) -> None:
        self._pool = urllib3.connection_from_url(
            url, ca_certs=str(ca_path), maxsize=_CONNECTIONS * 4, timeout=120, retries=_RETRY
        )
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._resources: dict[tuple[str, str], Body] = {}

    def close(self) -> None:
        self._pool.close()

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        check: bool = True,
    ) -> urllib3.BaseHTTPResponse:
        """Any request. The answer has `status`, `data` and `json()`."""
        response = self._pool.urlopen(
            method,
            f"{path}?{urlencode(query)}" if query else path,
            body=body if body is None or isinstance(body, bytes) else json.dumps(body).encode(),
            headers={**self._headers, **(headers or {})},
        )
        if check and response.status >= 400:
            text = response.data.decode(errors="replace")
            raise ApiError(f"{method} {path}", response.status, text)
        return response

    def is_ready(self) -> bool:
        try:
            return self.request("GET", "/readyz", check=False).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def path(self, *target: Target) -> str:
        """The URL path of an object, or of its collection if the name is None or left out."""
        api_version, kind, name, namespace = _coordinates(target)
        resource = self._resource(api_version, kind)
        path = _group_path(api_version)
        if resource["namespaced"] and namespace:
            path += f"/namespaces/{namespace}"
        elif resource["namespaced"] and name:
            raise SandboxError(f"{kind} {name} needs a namespace")
        path += f"/{resource['name']}"
        return f"{path}/{quote(name, safe=':')}" if name else path

    def create(self, body: Body, *, manager: str = "") -> Body:
        """`manager` is who `managedFields` will say wrote it."""
        api_version, kind, _, namespace = _coordinates((body,))
        query = f"?{urlencode({'fieldManager': manager})}" if manager else ""
        return self._json("POST", self.path(api_version, kind, None, namespace) + query, body)

    def create_many(self, many: Iterable[Body]) -> builtins.list[Body]:
        """Create objects concurrently, and return them in the order given."""
        pending = enumerate(many)
        lock = threading.Lock()
        created: dict[int, Body] = {}
        stop = threading.Event()

        def work() -> None:
            try:
                while not stop.is_set():
                    with lock:
                        item = next(pending, None)
                    if item is None:
                        return
                    created[item[0]] = self.create(item[1])
            finally:
                stop.set()

        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            try:
                for worker in [pool.submit(work) for _ in range(_CONNECTIONS)]:
                    worker.result()
            finally:
                stop.set()
        return [created[position] for position in range(len(created))]

    def get(self, *target: Target) -> Body | None:
        return self._unless_missing("GET", self._object_path(target))

    def exists(self, *target: Target) -> bool:
        return self.get(*target) is not None

    def list(
        self,
        api_version: str,
        kind: str,
        namespace: str | None = None,
        *,
        selector: str = "",
        field_selector: str = "",
    ) -> builtins.list[Body]:
        path = self.path(api_version, kind, None, namespace)
        query = {"limit": 5000, "labelSelector": selector, "fieldSelector": field_selector}
        items: builtins.list[Body] = []
        while True:
            page = self.request("GET", path, query=query).json()
            items += ({"apiVersion": api_version, "kind": kind, **item} for item in page["items"])
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return items

    def names(
        self, api_version: str, kind: str, namespace: str | None = None, *, selector: str = ""
    ) -> set[str]:
        items = self.list(api_version, kind, namespace, selector=selector)
        return {item["metadata"]["name"] for item in items}

    def patch(self, *target_then_patch: Target | Patch, subresource: str = "") -> Body:
        """Apply the last argument: a dict as a merge patch, a list as a JSON patch."""
        *target, patch = target_then_patch
        path = self._object_path(target) + (f"/{subresource}" if subresource else "")
        style = "merge" if isinstance(patch, dict) else "json"
        return self._json("PATCH", path, patch, {"Content-Type": f"application/{style}-patch+json"})

    def patch_status(self, *target_then_status: Target) -> Body:
        """Merge the last argument into the object's `status`."""
        *target, status = target_then_status
        return self.patch(*target, {"status": status}, subresource="status")

    def delete(self, *target: Target, propagation: str = "Background") -> bool:
        """Delete with no grace period, as no kubelet would end one. False if it was missing."""
        options = {"propagationPolicy": propagation, "gracePeriodSeconds": 0}
        return self._unless_missing("DELETE", self._object_path(target), options) is not None

    def wait_gone(self, *objects: Body, timeout: float = 60) -> None:
        for body in objects:
            what = f"{body['kind']} {body['metadata']['name']} to go"
            wait_until(lambda body=body: not self.exists(body), timeout, what)  # type: ignore[misc]

    def install_crd(self, group: str, kind: str, namespaced: bool = True, **options: Any) -> Body:
        """Define a kind that takes any fields, and wait until it is served. See `bodies.crd`."""
        return self.serve_crd(bodies.crd(group, kind, namespaced, **options))

    def serve_crd(self, definition: Body) -> Body:
        """Create a CustomResourceDefinition, and wait until it is served."""
        self.create(definition)
        spec = definition["spec"]
        kind = spec["names"]["kind"]
        conditions = wait_until(lambda: self._established(definition), what=f"the {kind} CRD")
        # The server delays every create by 2 s while a CRD is under 5 s old.
        aged = [{**each, "lastTransitionTime": "2020-01-01T00:00:00Z"} for each in conditions]
        created = self.patch_status(definition, {"conditions": aged})
        served = [f"{spec['group']}/{each['name']}" for each in spec["versions"] if each["served"]]
        wait_until(
            lambda: all(self._discover(version, kind) for version in served),
            what=f"discovery to list {kind}",
        )
        wait_until(lambda: self._in_aggregated_discovery(spec), what=f"/apis to list {kind}")
        return created

    def _established(self, definition: Body) -> builtins.list[Body] | None:
        status = self._json("GET", self.path(definition)).get("status", {})
        conditions = status.get("conditions") or []
        ready = any(c["type"] == "Established" and c["status"] == "True" for c in conditions)
        return conditions if ready else None

    def _in_aggregated_discovery(self, spec: Body) -> bool:
        accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
        listed = {
            version["version"]
            for group in self._json("GET", "/apis", headers={"Accept": accept})["items"]
            if group["metadata"]["name"] == spec["group"]
            for version in group["versions"]
            if any(r["resource"] == spec["names"]["plural"] for r in version.get("resources", []))
        }
        return all(each["name"] in listed for each in spec["versions"] if each["served"])

    def _resource(self, api_version: str, kind: str) -> Body:
        resource = self._resources.get((api_version, kind)) or self._discover(api_version, kind)
        if resource is None:
            raise SandboxError(f"the server has no {kind} in {api_version}")
        return resource

    def _discover(self, api_version: str, kind: str) -> Body | None:
        response = self.request("GET", _group_path(api_version), check=False)
        resources: builtins.list[Body] = (
            response.json()["resources"] if response.status == 200 else []
        )
        for resource in resources:
            if resource["kind"] == kind and "/" not in resource["name"]:
                self._resources[api_version, kind] = resource
                return resource
        return None

    def _object_path(self, target: Iterable[Any]) -> str:
        api_version, kind, name, namespace = _coordinates(target)
        if not name:  # or a delete would take the whole collection
            raise SandboxError(f"which {kind}? No name was given")
        return self.path(api_version, kind, name, namespace)

    def _json(
        self, method: str, path: str, body: object = None, headers: Mapping[str, str] | None = None
    ) -> Body:
        answer: Body = self.request(method, path, body, headers=headers).json()
        return answer

    def _unless_missing(self, method: str, path: str, body: object = None) -> Body | None:
        try:
            return self._json(method, path, body)
        except ApiError as error:
            if error.status == 404:
                return None
            raise


def _coordinates(target: Iterable[Any]) -> tuple[str, str, str | None, str | None]:
    first, *rest = target
    if isinstance(first, dict):
        metadata = first["metadata"]
        return first["apiVersion"], first["kind"], metadata.get("name"), metadata.get("namespace")
    kind, name, namespace = [*rest, None, None][:3]
    return first, str(kind), name, namespace


def _group_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
