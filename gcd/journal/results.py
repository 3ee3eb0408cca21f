"""What a record's result says about its object."""

from gcd.core.model.verdict import Operation
from gcd.ports.journal import Record

DELETIONS = frozenset(
    {Operation.DELETE, Operation.DELETE_DISK, Operation.DELETE_BALANCER, Operation.DELETE_PART}
)
WITHOUT_EFFECT = frozenset({"refused", "conflict", "failed"})
IN_DOUBT = frozenset({"pending", "unknown"})


def may_have_deleted(record: Record) -> bool:
    return record.operation in DELETIONS and record.result not in WITHOUT_EFFECT


def is_reclaim(record: Record) -> bool:
    """Whether gcd may have handed a volume back to its driver, which then deleted the data."""
    return record.operation == Operation.RECLAIM and record.result not in WITHOUT_EFFECT


def is_restorable(record: Record) -> bool:
    return record.restorable and may_have_deleted(record)


def lacks_contents(record: Record) -> bool:
    """Whether it is a Namespace whose deletion was recorded by a gcd that kept no contents."""
    return record.subject.kind == "Namespace" and is_restorable(record) and not record.with_contents
