"""An AWS account in which clusters come and go, and `gcd sweep` run in this process."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

import urllib3

from gcd.cli import main
from gcd.sandbox.aws import REGION
from tests.support.ec2 import Rule
from tests.support.elb import ElbShim, pairs

ACCOUNT = "123456789012"


def owned(cluster):
    return {f"kubernetes.io/cluster/{cluster}": "owned"}


class SweepShim(ElbShim):
    """It passes on EKS's calls too. `edits` change an action's answer."""

    def __init__(self, moto):
        super().__init__(moto)
        self.ec2, self.eks, self.edits = self.aws.ec2, moto.client("eks"), {}
        shim = self

        def get(handler):
            status, code, data = shim._eks(handler.path, dict(handler.headers))
            handler.send_response(status)
            if code:
                handler.send_header("x-amzn-ErrorType", code)
            handler.send_header("Content-Length", str(len(data)))
            handler.end_headers()
            handler.wfile.write(data)

        self._server.RequestHandlerClass.do_GET = get

    def writes(self):
        return [x for x in self.calls if not x["Action"].startswith(("Describe", "List", "Get"))]

    def _eks(self, path, headers):
        action = "DescribeCluster" if path.startswith("/clusters/") else "ListClusters"
        self.calls.append(call := {"Action": action, "service": "eks", "path": path})
        rules = [r for r in self.rules if r.action == action and r.hits != r.times]
        rule = rules[0] if rules else Rule("", None)
        rule.hits += 1
        if rule.error:
            return *rule.error, b"{}"
        with self._moto_turn:
            answer = urllib3.request("GET", self._upstream + path, headers=headers, timeout=60)
        status, data = self._corrected(call, answer.status, answer.data)
        return status, answer.headers.get("x-amzn-ErrorType", ""), data

    def _tags_of(self, call):
        if (resource := call.get("VolumeId") or call.get("SnapshotId")) is None:
            return super()._tags_of(call)
        found = self.ec2.describe_tags(Filters=[{"Name": "resource-id", "Values": [resource]}])
        return {tag["Key"]: tag.get("Value", "") for tag in found["Tags"]}

    def _corrected(self, call, status, data):
        status, data = super()._corrected(call, status, data)
        edit = self.edits.get(call["Action"])
        return status, edit(call, data) if edit else data

    def make_cluster(self, name):
        role = f"arn:aws:iam::{ACCOUNT}:role/eks"
        self.eks.create_cluster(name=name, roleArn=role, resourcesVpcConfig={})

    def disk(self, tags, size=10):
        tagging = [{"ResourceType": "volume", "Tags": pairs(tags)}]
        return self.ec2.create_volume(
            AvailabilityZone=f"{REGION}a", Size=size, VolumeType="gp3", TagSpecifications=tagging
        )["VolumeId"]

    def tag(self, resource, tags):
        self.ec2.create_tags(Resources=[resource], Tags=pairs(tags))

    def instance(self, tags=None, disk=None, device="/dev/sdf"):
        placed = {"Placement": {"AvailabilityZone": f"{REGION}a"}, "MinCount": 1, "MaxCount": 1}
        made = self.ec2.run_instances(ImageId="ami-12345678", **placed)["Instances"][0][
            "InstanceId"
        ]
        if tags:
            self.tag(made, tags)
        if disk:
            self.ec2.attach_volume(VolumeId=disk, InstanceId=made, Device=device)
        return made

    def disks(self):
        return {each["VolumeId"] for each in self.ec2.describe_volumes()["Volumes"]}

    def snapshots(self, disk):
        found = self.ec2.describe_snapshots(Filters=[{"Name": "volume-id", "Values": [disk]}])
        return [snapshot["SnapshotId"] for snapshot in found["Snapshots"]]


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def clusters(self):
        return {each["name"]: each for each in json.loads(self.out)["clusters"]}

    def items(self, cluster):
        return {each["name"]: each for each in self.clusters[cluster]["items"]}


class _Person(io.StringIO):
    def __init__(self, answer):
        super().__init__()
        self._answer = answer

    def readline(self):
        return self._answer()


def run(*args, answer=lambda: ""):
    """Most of a command's time would be its start. `answer` is called when gcd asks."""
    out, err, status = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["gcd", *map(str, args)]),
        mock.patch.object(sys, "stdin", _Person(answer)),
        mock.patch.object(main.app, "registered_commands", []),
        mock.patch("gcd.engine.once.LINGER", 0.2),  # it is for what follows in a cluster
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main.main()
        except SystemExit as end:
            status = end.code
    return Ran(status, out.getvalue(), err.getvalue())
