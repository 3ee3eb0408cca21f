"""What AWS shows of the clusters in a region: EKS's own, and instances with a cluster's tags."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gcd.cloud.aws.calls import Aws, AwsError
from gcd.cloud.aws.tag_lists import tags_in

EKS_NAME = re.compile(r"[0-9A-Za-z][-0-9A-Za-z_]{0,99}")
CLUSTER_API = "sigs.k8s.io/cluster-api-provider-aws/cluster/"

# A cluster's name follows one of these in a tag's key, or is the value of one of the next.
_KEY_STARTS = ("kubernetes.io/cluster/", CLUSTER_API, "k8s.io/cluster-autoscaler/")
_KEYS = (
    *("KubernetesCluster", "aws:eks:cluster-name", "eks:cluster-name", "eks:eks-cluster-name"),
    *("alpha.eksctl.io/cluster-name", "eksctl.cluster.k8s.io/v1alpha1/cluster-name"),
    *("karpenter.sh/discovery", "karpenter.sh/managed-by"),
    *("ebs.csi.aws.com/cluster-name", "elbv2.k8s.aws/cluster", "ingress.k8s.aws/cluster"),
    "kubernetes.io/cluster-name",
)
_AUTOSCALER_SETTINGS = re.compile(r"k8s\.io/cluster-autoscaler/(enabled|node-template/.*)")
# The EBS driver starts at /dev/xvdaa. A person attaches a disk under one letter, such as /dev/sdf.
_DRIVERS_DEVICE = re.compile(r"/dev/xvd[a-z]{2}")


@dataclass(frozen=True)
class Node:
    """An instance that is not terminated, and has some cluster's tag or a driver's disk."""

    id: str
    clusters: frozenset[str]
    disks: frozenset[str]


class Clusters:
    """Each coroutine is one bounded attempt that raises only CloudError."""

    def __init__(self, region: str) -> None:
        """Blocks."""
        self._aws = Aws(region, "--region")

    async def list_names(self, token: str) -> tuple[list[str], str]:
        """One page of EKS's clusters, with those that are only registered there."""
        page = {"nextToken": token} if token else {}
        return await self._aws.call("eks", "ListClusters", _names, include=["all"], **page)

    async def status(self, name: str) -> str | None:
        """None only where EKS itself says that it has no such cluster."""
        try:
            return await self._aws.call("eks", "DescribeCluster", _status, name=name)
        except AwsError as error:
            if error.code != "ResourceNotFoundException":
                raise
            return None

    async def list_nodes(
        self, filters: Mapping[str, list[str]], token: str
    ) -> tuple[list[Node], str]:
        asked: dict[str, Any] = {"NextToken": token} if token else {}
        asked["Filters"] = [{"Name": key, "Values": values} for key, values in filters.items()]
        return await self._aws.call("ec2", "DescribeInstances", _nodes, MaxResults=1000, **asked)


def node_filters(name: str) -> list[dict[str, list[str]]]:
    """Between them, these find each instance that has a tag of this very name."""
    assert EKS_NAME.fullmatch(name), "a filter reads * and ? as wildcards"
    return [{"tag-key": [start + name for start in _KEY_STARTS]}, {"tag-value": [name]}]


def is_cluster_apis(tags: Mapping[str, str]) -> bool:
    """Whether Cluster API made it. Its management cluster, which lives elsewhere, deletes it."""
    return any(key.startswith(CLUSTER_API) for key in tags)


def _status(answer: Any) -> str:
    return str(answer["cluster"].get("status") or "UNKNOWN")


def _names(answer: Any) -> tuple[list[str], str]:
    return list(answer["clusters"]), answer.get("nextToken") or ""


def _nodes(answer: Any) -> tuple[list[Node], str]:
    items = [item for group in answer["Reservations"] for item in group["Instances"]]
    nodes = (_node(item) for item in items if item["State"]["Name"] != "terminated")
    return [node for node in nodes if node.clusters or node.disks], answer.get("NextToken") or ""


def _node(item: dict[str, Any]) -> Node:
    tags = tags_in(item)
    names = {tags[key] for key in _KEYS if tags.get(key)}
    for key in (key for key in tags if not _AUTOSCALER_SETTINGS.fullmatch(key)):
        names.update(key.removeprefix(start) for start in _KEY_STARTS if key.startswith(start))
    disks = (
        each.get("Ebs", {}).get("VolumeId")
        for each in item.get("BlockDeviceMappings", ())
        if names or _DRIVERS_DEVICE.fullmatch(each.get("DeviceName", ""))
    )
    return Node(item["InstanceId"], frozenset(names), frozenset(filter(None, disks)))
