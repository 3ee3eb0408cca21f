"""Fills a control plane by writing to its etcd, which is many times faster than its API."""

from concurrent.futures import ThreadPoolExecutor

import msgspec
import urllib3

from bench.large.series import Kind, for_team
from gcd.sandbox.waiting import wait_until

_PROTOBUF = "application/vnd.kubernetes.protobuf"
_MOST_OPERATIONS, _MOST_BYTES = 128, 1_000_000  # etcd's limits on one transaction
_LANES = 3
_OLD_PREFIXES = {"Service": "services/specs", "Node": "minions", "Ingress": "ingress"}
_BUILT_IN_GROUPS = (
    *("", "apps", "batch"),
    *("discovery.k8s.io", "networking.k8s.io", "rbac.authorization.k8s.io"),
)


def fill(plane, population):
    """The API server is down meanwhile, so that it reads the objects once, as lists."""
    with urllib3.connection_from_url(plane.etcd_url, maxsize=_LANES, timeout=120) as etcd:
        templates = [(series, _as_stored(plane.api, etcd, series)) for series in population]
        plane.kill_apiserver()
        with ThreadPoolExecutor(_LANES) as pool:
            list(pool.map(lambda pair: _write(etcd, *pair), templates))
    plane.start_apiserver()


def wait_until_served(api, population):
    """Until the server's cache of each kind is warm, and holds at least what was written."""
    wanted = {}
    for series in population:
        wanted[series.kind] = wanted.get(series.kind, 0) + len(series.teams)
        if series.kind.name == "CustomResourceDefinition":
            spec = series.body["spec"]
            version = f"{spec['group']}/{spec['versions'][0]['name']}"
            wanted.setdefault(Kind(version, spec["names"]["kind"], spec["scope"] != "Cluster"), 0)

    def wait(kind, count):
        wait_until(lambda: _holds(api, kind, count), 600, f"{count:,} of {kind.name}")

    # A custom kind's cache starts at its first request, which is told to come back in a second.
    with ThreadPoolExecutor(50) as pool:
        list(pool.map(wait, wanted, wanted.values()))


def _holds(api, kind, count):
    # Only a warm cache answers a list with a selector and no limit; a cold one says 429.
    cached = {"resourceVersion": "0", "labelSelector": "no-object-has=this"}
    if api.request("GET", kind.path, query=cached, check=False).status != 200:
        return False
    page = api.request("GET", kind.path, query={"limit": 1}).json()
    return len(page["items"]) + page["metadata"].get("remainingItemCount", 0) >= count


def _as_stored(api, etcd, series):
    """A built-in kind is stored as protobuf. The server reads JSON too, so it can translate."""
    if series.kind.group not in _BUILT_IN_GROUPS:
        return series.whole
    _transact(etcd, [{"requestPut": {"key": _key(series), "value": series.whole}}])
    stored = api.request("GET", api.path(series.body), headers={"Accept": _PROTOBUF}).data
    _transact(etcd, [{"requestDeleteRange": {"key": _key(series)}}])
    return stored


def _key(series):
    kind, metadata = series.kind, series.metadata
    group = "" if kind.group in _BUILT_IN_GROUPS else kind.group
    prefix = _OLD_PREFIXES.get(kind.name, kind.plural)
    parts = ("/registry", group, prefix, metadata.get("namespace"), metadata["name"])
    return "/".join(filter(None, parts)).encode()


def _write(etcd, series, template):
    key, size = _key(series), min(_MOST_OPERATIONS, _MOST_BYTES // len(template))
    for start in range(0, len(series.teams), size):
        puts = (
            {"key": for_team(key, team), "value": for_team(template, team)}
            for team in series.teams[start : start + size]
        )
        _transact(etcd, [{"requestPut": put} for put in puts])


def _transact(etcd, operations):
    """msgspec writes bytes as base64, which is what etcd's JSON gateway takes."""
    answer = etcd.request("POST", "/v3/kv/txn", body=msgspec.json.encode({"success": operations}))
    if answer.status != 200:
        raise RuntimeError(f"etcd refused a write: {answer.data[:300].decode()}")
