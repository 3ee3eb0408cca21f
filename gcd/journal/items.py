"""Records as `history -o json` and the status page give them."""

from gcd.core.model.objects import Body, format_time
from gcd.journal.results import is_restorable, lacks_contents
from gcd.ports.journal import Record

NO_CONTENTS = "its contents were not kept, as an earlier release of gcd deleted it"


def record_item(record: Record) -> Body:
    details = (record.detail, NO_CONTENTS if lacks_contents(record) else "")
    return {
        "id": record.id,
        "time": format_time(record.time),
        "operation": record.operation,
        "result": record.result,
        "detail": "; ".join(filter(None, details)),
        "policy": record.policy,
        "apiVersion": record.api_version,
        "kind": record.subject.kind.partition(".")[0],
        "namespace": record.subject.namespace,
        "name": record.subject.name,
        "uid": record.uid,
        "owner": record.owner and str(record.owner),
        "stage": record.stage,
        "reason": record.reason,
        "message": record.message,
        "traceId": record.trace_id,
        "restorable": is_restorable(record),
        "wentWith": record.went_with,
    }
