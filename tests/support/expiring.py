"""Objects whose time has come, or is coming, made without waiting for it."""

import time

from gcd.core.model import keys
from gcd.core.model.data_hold import FORMAT, DataHold
from gcd.core.model.objects import format_time
from gcd.core.model.refs import Ref
from gcd.sandbox import bodies

DAY = 86400


def in_days(days):
    return format_time(time.time() + days * DAY)


def expiring(days):
    return {"annotations": {"gcd/expires": in_days(days)}}


def finished_job(api, name, namespace, days_ago, **extra):
    # The Job controller leaves alone the status of a Job that another manages.
    job = bodies.job(name, namespace, spec={"managedBy": "example.com/nobody"}, **extra)
    then = in_days(-days_ago)
    conditions = [
        {"type": kind, "status": "True", "lastTransitionTime": then}
        for kind in ("SuccessCriteriaMet", "Complete")
    ]
    status = {"startTime": then, "completionTime": then, "conditions": conditions}
    return api.patch_status(api.create(job), status)


def held_volume(api, name, namespace, instance, policy, *, until, claim_uid="gone", **changes):
    """A volume as `keepData` leaves it, once its claim `data` is gone."""
    claim = {"namespace": namespace, "name": "data", "uid": claim_uid}
    volume = api.create(bodies.pv(name, spec={"claimRef": claim}))
    fields = {
        "version": FORMAT,
        "instance": instance,
        "policy": policy,
        "volume_uid": volume["metadata"]["uid"],
        "claim_uid": "gone",
        "previous": "Delete",
        "root": Ref("PersistentVolumeClaim", namespace, "data"),
        "root_uid": "gone",
        "since": in_days(-8),
        "seconds": 7.0 * DAY,
        "until": until,
    }
    hold = DataHold(**fields | changes).encoded()
    return api.patch(volume, {"metadata": {"annotations": {keys.DATA_HOLD: hold}}})
