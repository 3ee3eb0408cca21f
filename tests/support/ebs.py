"""moto behind its shim, as the contract suite's stand-in for EBS. See stand_ins.py."""

from contextlib import contextmanager

from gcd.sandbox.aws import REGION
from tests.support.ec2 import OWNED, Ec2Shim, Scene

ACTIONS = (
    *("DescribeVolumes", "DescribeSnapshots", "CreateTags", "CreateSnapshot"),
    *("DeleteVolume", "DeleteSnapshot", "CreateVolume"),
)
ERRORS = {
    "denied": (403, "UnauthorizedOperation"),
    "throttled": (503, "RequestLimitExceeded"),
    "unanswered": (500, "InternalError"),
}


class EbsStandIn:
    reuses_names = False
    attach, tag = Scene.attach, Scene.tag

    def __init__(self, moto, shim):
        self.settings = {"provider": "ebs", "region": REGION, "clusterName": "prod"}
        self.ec2 = moto.client("ec2")
        self._shim = shim

    def disk(self, gib=10, volume="pvc-1"):
        notes = {"pv/name": volume, "pvc/name": "data", "pvc/namespace": "shop"}
        tags = {f"kubernetes.io/created-for/{key}": value for key, value in notes.items()}
        return Scene.disk(self, OWNED | tags | {"team": "data"}, gib)

    def source(self, disk):
        return {"csi": {"driver": "ebs.csi.aws.com", "volumeHandle": disk}}

    def disks(self):
        return set(Scene.disks(self))

    def made_from(self, disk):
        return self.ec2.describe_volumes(VolumeIds=[disk])["Volumes"][0]["SnapshotId"]

    def keep(self, disk):
        self.tag(disk, {"gcd/keep": "true"})

    def page_by(self, size):
        self._shim.page_size = size

    def slow_snapshots(self):
        self._shim.states["snap"] = "pending"

    def end_snapshot(self, snapshot, *, well):
        self._shim.states[snapshot] = "completed" if well else "error"

    def refuse(self, cause):
        for action in ACTIONS:
            self._shim.on(action, error=ERRORS[cause])


@contextmanager
def stand_in(request):
    moto = request.getfixturevalue("moto")
    with Ec2Shim(moto.url) as shim:
        request.getfixturevalue("monkeypatch").setenv("AWS_ENDPOINT_URL", shim.url)
        yield EbsStandIn(moto, shim)
