"""TargetGroupBindings that outlived their Service, and so keep a load balancer."""

from gcd.core.model import kinds
from gcd.core.model.keys import opt_out_at
from gcd.core.references.rows import text
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.examination import Examination, age
from gcd.ports.cluster import ClusterError

_BINDINGS = ("TargetGroupBinding.elbv2.k8s.aws", "TargetGroupBinding.eks.amazonaws.com")


async def run(exam: Examination) -> None:
    now = await exam.now()
    listed = {(meta.namespace, meta.name) for meta in exam.scan.of(kinds.SERVICE)}
    for kind, binding in [each for name in _BINDINGS for each in await exam.bodies(name)]:
        meta, service = binding.metadata, text(binding.body, "spec", "serviceRef", "name")
        young = (age(meta.creation_timestamp, now) or 0) < exam.options.stuck_after
        if not service or young or meta.deletion_timestamp or (meta.namespace, service) in listed:
            continue
        try:  # it may have been made since the scan
            if await exam.reader.get(
                exam.scan.catalog.kinds[kinds.SERVICE], meta.namespace, service
            ):
                continue
        except ClusterError as error:
            exam.could_not("read a Service", error, kinds.SERVICE)
            continue
        message = (
            f"Its Service {service} does not exist. If a load balancer was made for that Service, "
            "it may still be paid for: a loadBalancers policy shows it, and keeps it while this "
            "binding names its target group."
        )
        if kept_by := opt_out_at(now, meta.labels or {}, meta.annotations or {}):
            message += f" It has {kept_by}, so no fix deletes it."
            fix = fixes.describe(exam.shell, kind, meta)
        else:
            message += (
                " If the Service is gone for good, the fix saves the binding to a file and deletes "
                "it. The load balancer then stays until a policy or a person deletes it."
            )
            fix = fixes.delete(exam.shell, kind, meta)
        exam.report("warning", "service-gone", kind, meta, message, fix)
