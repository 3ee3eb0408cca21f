"""The checks, with causes ahead of the garbage that they leave."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from gcd.inspect.doctor.checks import (
    admission,
    api_service,
    conversion,
    copied_label,
    data_hold,
    impossible_owner,
    no_namespace,
    orphan,
    queue_cascade,
    released_volume,
    target_binding,
    terminating,
    ttl_mark,
    webhook_path,
    webhook_service,
)
from gcd.inspect.doctor.examination import Examination


class Check(NamedTuple):
    name: str
    title: str
    run: Callable[[Examination], Awaitable[None]]
    cluster_wide: bool = False


CHECKS = (
    Check("conversion", "CRDs whose conversion fails", conversion.run, cluster_wide=True),
    Check("api-service", "Unavailable APIServices", api_service.run, cluster_wide=True),
    Check("webhook-service", "Webhooks with no server", webhook_service.run, cluster_wide=True),
    Check("webhook-path", "Webhooks that answer 404", webhook_path.run, cluster_wide=True),
    Check("admission", "Deletes refused at admission", admission.run, cluster_wide=True),
    Check("impossible-owner", "ownerReferences that can't work", impossible_owner.run),
    Check("queue-cascade", "ownerReferences that cascade into Kueue", queue_cascade.run),
    Check("copied-label", "Copied Argo CD tracking labels", copied_label.run),
    Check("ttl-mark", "TTL marks that do nothing", ttl_mark.run),
    Check("terminating", "Stuck in Terminating", terminating.run),
    Check("no-namespace", "Left in a Namespace that is gone", no_namespace.run),
    Check("orphan", "Orphans that the built-in collector left", orphan.run),
    Check("released-volume", "Released volumes", released_volume.run, cluster_wide=True),
    Check("data-hold", "Kept data that nothing will release", data_hold.run, cluster_wide=True),
    Check("target-binding", "TargetGroupBindings with no Service", target_binding.run),
)
