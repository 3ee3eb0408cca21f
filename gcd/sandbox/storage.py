"""Volumes as a CSI provisioner would make them. Kubernetes' own controller binds them."""

from gcd.sandbox import bodies
from gcd.sandbox.api import Api
from gcd.sandbox.bodies import Body

DRIVER = "disks.example.com"


def provision(api: Api, claim: Body, reclaim: str = "Delete") -> Body:
    """Make the volume of a claim that was created with no `volumeName`, and return it."""
    metadata = claim["metadata"]
    name = f"pvc-{metadata['uid']}"
    spec = {
        "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
        "storageClassName": claim["spec"]["storageClassName"],
        "csi": {"driver": DRIVER, "volumeHandle": name},
    }
    made_by = {"pv.kubernetes.io/provisioned-by": DRIVER}
    return api.create(bodies.pv(name, reclaim=reclaim, spec=spec, annotations=made_by))


def is_bound(api: Api, claim: Body, volume: Body) -> bool:
    """Whether the claim and the volume that now have these names are bound to each other."""
    live_claim, live_volume = api.get(claim), api.get(volume)
    if live_claim is None or live_volume is None:
        return False
    return bool(
        live_claim["status"].get("phase") == live_volume["status"].get("phase") == "Bound"
        and live_claim["spec"]["volumeName"] == volume["metadata"]["name"]
        and live_volume["spec"]["claimRef"].get("uid") == live_claim["metadata"]["uid"]
    )


def state_of(volume: Body | None) -> tuple[str, str]:
    """A volume's phase and reclaim policy. A driver deletes one that is Released with Delete."""
    if volume is None:
        return "", ""
    return volume["status"].get("phase", ""), volume["spec"]["persistentVolumeReclaimPolicy"]
