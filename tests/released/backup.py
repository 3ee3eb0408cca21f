"""Saves a cluster's objects and disks, and puts them back with the same UIDs and ids.

gcd ties its marks and tags to those, so a copy made through the APIs would void them.
"""

import json
from base64 import b64encode
from contextlib import suppress
from functools import partial

import urllib3

from gcd.sandbox import kueue_bodies as kb
from gcd.sandbox.api import ApiError
from gcd.sandbox.aws import REGION
from gcd.sandbox.waiting import wait_until
from tests.released.scenario import SHOP
from tests.support.ec2 import Ec2Shim
from tests.support.scene import GROUP

EXTENSIONS = "apiextensions.k8s.io"
KUEUE = f"{kb.GROUP}/{kb.VERSION}"
SINGLE = [
    # gcd takes a CRD that is younger than a mark for a reinstall, and then waits longer.
    (f"{EXTENSIONS}/v1", "CustomResourceDefinition", f"tenants.{GROUP}"),
    ("v1", "Namespace", "kube-system"),
    ("v1", "Namespace", SHOP),
    ("v1", "ConfigMap", "gcd", "default"),
    ("rbac.authorization.k8s.io/v1", "ClusterRole", "misowned"),
]
LISTS = [
    ("v1", "ConfigMap", SHOP),
    ("v1", "Secret", SHOP),
    ("v1", "PersistentVolume"),
    (f"{GROUP}/v1", "Tenant"),
    *((KUEUE, kind) for kind in ("ResourceFlavor", "ClusterQueue", "LocalQueue", "Workload")),
]


def save_objects(api):
    found = [api.get(*each) for each in SINGLE] + [b for each in LISTS for b in api.list(*each)]
    for body in found:
        del body["metadata"]["resourceVersion"]
        body["metadata"].pop("managedFields", None)
    return found


def load_objects(plane, objects):
    """Writes to etcd, as restoring its backup would."""
    for body in objects:
        group, metadata = body["apiVersion"].partition("/")[0], body["metadata"]
        parts = ["/registry", group if group in (GROUP, kb.GROUP, EXTENSIONS) else None]
        parts += [f"{body['kind'].lower()}s", metadata.get("namespace"), metadata["name"]]
        entry = {"key": "/".join(filter(None, parts)), "value": json.dumps(body)}
        encoded = {name: b64encode(text.encode()).decode() for name, text in entry.items()}
        answer = urllib3.request("POST", f"{plane.etcd_url}/v3/kv/put", json=encoded)
        assert answer.status == 200, answer.data
        wait_until(partial(_is_served, plane.api, body), what=f"{entry['key']} to be served")


def _is_served(api, body):
    with suppress(ApiError):  # its CRD may be newer than the API server's discovery
        return (api.get(body) or {}).get("metadata", {}).get("uid") == body["metadata"]["uid"]
    return False


def save_cloud(ec2):
    disks = ec2.describe_volumes()["Volumes"]
    snapshots = ec2.describe_snapshots(OwnerIds=["self"])["Snapshots"]
    return {
        "disks": {each["VolumeId"]: tags_of(each) for each in disks},
        "snapshots": {
            each["SnapshotId"]: {"disk": each["VolumeId"], "tags": tags_of(each)}
            for each in snapshots
        },
    }


def tags_of(resource):
    return {tag["Key"]: tag.get("Value", "") for tag in resource.get("Tags", ())}


class RecordedEc2(Ec2Shim):
    """Shows moto's disks and snapshots under their recorded ids, as moto chooses its own."""

    def __init__(self, moto, cloud):
        super().__init__(moto.url)
        ec2, snapshots = moto.client("ec2"), cloud["snapshots"]
        self._ids = {}
        for disk in {*cloud["disks"], *(each["disk"] for each in snapshots.values())}:
            made = ec2.create_volume(AvailabilityZone=f"{REGION}a", Size=10, VolumeType="gp3")
            self._ids[disk] = made["VolumeId"]
        for name, each in snapshots.items():
            self._ids[name] = ec2.create_snapshot(VolumeId=self._ids[each["disk"]])["SnapshotId"]
        tagged = cloud["disks"] | {name: each["tags"] for name, each in snapshots.items()}
        for name, made in self._ids.items():
            if name in tagged:
                pairs = [{"Key": key, "Value": value} for key, value in tagged[name].items()]
                ec2.create_tags(Resources=[made], Tags=pairs)
            else:
                ec2.delete_volume(VolumeId=made)

    def _answer(self, body, headers):
        for recorded, made in self._ids.items():
            body = body.replace(recorded.encode(), made.encode())
        status, data = super()._answer(body, headers | {"Content-Length": str(len(body))})
        for recorded, made in self._ids.items():
            data = data.replace(made.encode(), recorded.encode())
        return status, data
