"""A dead conversion webhook stalls the built-in collector, and disks pile up."""

from typing import Any

from gcd.core.model.objects import Body
from gcd.sandbox import bodies
from gcd.sandbox.aws import REGION, Moto, moto_server
from gcd.sandbox.demo.stage import GRACE, Scene, Stage, preset

GROUP = "karpenter.sh"
DEFINITION = ("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"nodepools.{GROUP}")
NAMESPACE = "ci"
CLUSTER = "demo"
FINISHED = 4
GIB = 100


def play(stage: Stage) -> None:
    with stage.narrator.waiting("starting moto"):
        moto = stage.cleanup.enter_context(moto_server())
    stage.namespaces(NAMESPACE)
    stage.api.install_crd(GROUP, "NodePool", False, versions=["v1beta1", "v1"])
    stage.api.create(bodies.resource(f"{GROUP}/v1beta1", "NodePool", "default"))
    try:
        _play(stage, moto)
    finally:  # the other scenes need a collector that works
        stage.plane.stop_controller_manager()
        stage.api.patch(*DEFINITION, [{"op": "replace", "path": "/spec/conversion", "value": None}])


def _play(stage: Stage, moto: Moto) -> None:
    api, ec2 = stage.api, moto.client("ec2")

    def left() -> tuple[int, int, int]:
        claims = api.list("v1", "PersistentVolumeClaim", NAMESPACE)
        volumes = api.list("v1", "PersistentVolume")
        return len(claims), len(volumes), len(ec2.describe_volumes()["Volumes"])

    stage.act("Without gcd")
    service = {"name": "karpenter", "namespace": "kube-system"}
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}}
    api.patch(*DEFINITION, {"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}})
    stage.step("The NodePool CRD's conversion webhook points at a Service that isn't there.")
    path = f"/apis/{GROUP}/v1/nodepools"
    stage.harm(
        "Listing NodePools fails with 500.",
        lambda: api.request("GET", path, query={"limit": 1}, check=False).status == 500,
    )
    stage.start_controllers(wait=False)
    spec = bodies.pod_spec(ephemeral=["scratch"])
    pods = [api.create(bodies.pod(f"build-{n}", NAMESPACE, spec=spec)) for n in range(FINISHED + 1)]
    claims = [_provision(stage, ec2, pod) for pod in pods]
    stage.until(lambda: all(_is_bound(api.get(claim)) for claim in claims), "the claims to bind")
    for pod in pods[1:]:
        api.delete(pod)
    stage.step(
        f"The controller manager restarts. {len(pods)} Pods come, each with an ephemeral "
        f"{GIB} GiB disk, and {FINISHED} of them go."
    )
    stage.harm(
        f"The built-in collector is stalled: {FINISHED} claims and {FINISHED * GIB} GiB of disks "
        "outlive their Pods.",
        lambda: stage.gone(*pods[1:]) and stage.alive(*claims) and left() == (len(pods),) * 3,
        lasting=3,
    )

    stage.doctor("conversion", DEFINITION[2], "kube-system/karpenter", "built-in collector")

    stage.act("With gcd")
    volumes = {"region": REGION, "clusterName": CLUSTER, "collect": {"released": GRACE}}
    disks = {"name": "disks", "volumes": volumes}
    with stage.daemon(preset("ephemeral-volumes"), disks, env=moto.env) as since:

        def claims_collected() -> int:
            deletes = stage.deleted_by_gcd(since)
            return sum(event.resource == "persistentvolumeclaims" for event in deletes)

        stage.good(
            f"gcd collects the {FINISHED} claims.",
            lambda: stage.gone(*claims[1:]) and claims_collected() == FINISHED,
        )
        stage.good(
            "It snapshots and deletes their disks, and removes their PersistentVolumes.",
            lambda: (
                left() == (1, 1, 1)
                and len(ec2.describe_snapshots(OwnerIds=["self"])["Snapshots"]) == FINISHED
            ),
        )
        stage.good(
            "The Pod that is still there keeps its claim and its disk.",
            lambda: stage.alive(claims[0]) and left() == (1, 1, 1),
        )


def _provision(stage: Stage, ec2: Any, pod: Body) -> Body:
    """Do what the EBS CSI driver would for a Pod's claim, and return the claim."""
    name = f"{pod['metadata']['name']}-scratch"
    claim = stage.until(
        lambda: stage.api.get("v1", "PersistentVolumeClaim", name, NAMESPACE), f"the claim {name}"
    )
    uid = claim["metadata"]["uid"]
    tags = [{"Key": f"kubernetes.io/cluster/{CLUSTER}", "Value": "owned"}]
    disk = ec2.create_volume(
        AvailabilityZone=f"{REGION}a",
        Size=GIB,
        VolumeType="gp3",
        TagSpecifications=[{"ResourceType": "volume", "Tags": tags}],
    )
    spec = {
        "capacity": {"storage": f"{GIB}Gi"},
        "claimRef": {"namespace": NAMESPACE, "name": name, "uid": uid},
    }
    provisioner = {"pv.kubernetes.io/provisioned-by": "ebs.csi.aws.com"}
    stage.api.create(
        bodies.pv(f"pvc-{uid}", disk["VolumeId"], "Delete", spec=spec, annotations=provisioner)
    )
    return claim


def _is_bound(claim: Body | None) -> bool:
    return claim is not None and claim["status"].get("phase") == "Bound"


SCENE = Scene(
    "Karpenter: one dead conversion webhook stops all collection",
    "moto plays AWS. The demo makes the disks, and no CSI driver is there to delete them.",
    "gcd cleared the claims and disks that a stalled collector left.",
    play,
    kubernetes="1.31",  # from 1.32 on, the collector goes on without the failing kind
)
