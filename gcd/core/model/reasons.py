"""Every reason that a verdict can have. The docs, `explain` and the status page read this table."""

from enum import StrEnum
from typing import Literal, Self

Outcome = Literal["keep", "wait", "hold", "collect"]

_APPROVE = "Look at what is held, and release it if it should go.", "approve"
_DIAGNOSE = "gcd deletes nothing on a guess. Find out why that can't be read.", "doctor"
_RUNS = "Nothing to do: an enforcing gcd collects it."
_PASSES = "Nothing to do: it goes on by itself."
_NOT_OURS = "Nothing to do: gcd takes only what is this cluster's."


class Reason(StrEnum):
    outcome: Outcome  # the usual one; a finding may give another
    meaning: str
    remedy: str
    command: str  # the gcd command that helps, if any

    def __new__(
        cls, code: str, outcome: Outcome, meaning: str, remedy: str, command: str = ""
    ) -> Self:
        reason = str.__new__(cls, code)
        reason._value_, reason.outcome = code, outcome
        reason.meaning, reason.remedy, reason.command = meaning, remedy, command
        return reason

    # fmt: off
    OWNER_GONE = "owner-gone", "collect", "Its owners are gone", _RUNS
    CONTROLLER_GONE = ("controller-gone", "collect",
        "Its owners are gone, and so is the controller of its finalizer", _RUNS)
    EXPIRED = "expired", "collect", "It is past its time", _RUNS
    UNUSED = "unused", "collect", "Nothing has referred to it for `unused.after`", _RUNS
    DATA_EXPIRED = "data-expired", "collect", "A deleted claim's volume is past `keepData`", _RUNS
    DISK_RELEASED = "disk-released", "collect", "A disk's PV is released, with Delete", _RUNS
    DISK_RETAINED = "disk-retained", "collect", "A disk's PV is released, with Retain", _RUNS
    VOLUME_RETAINED = ("volume-retained", "collect",
        "A PV is released, with Retain, and goes back to its CSI driver", _RUNS)
    DISK_STRAY = "disk-stray", "collect", "A disk has this cluster's tag, and never had a PV", _RUNS
    DISK_DELETED = "disk-deleted", "collect", "gcd deleted a disk, and its PV is left", _RUNS
    BALANCER_LEFT = ("balancer-left", "collect",
        "A load balancer's Service, Ingress or Gateway is gone", _RUNS)
    BALANCER_DELETED = ("balancer-deleted", "collect",
        "A load balancer is gone, and its target group or security group is left", _RUNS)
    SNAPSHOT_EXPIRED = "snapshot-expired", "collect", "A snapshot is past `keepSnapshots`", _RUNS
    SNAPSHOT_REPEATED = "snapshot-repeated", "collect", "A retry took a second snapshot", _RUNS

    GRACE = "grace", "wait", "Its wait is not over", "Add gcd/keep if it should stay."
    NOT_DUE = ("not-due", "wait", "It has yet to expire, or to be unused for long enough",
        "Add gcd/keep if it should stay.")
    WARNING_DUE = ("warning-due", "wait", "Its people must be warned first",
        "Nothing to do: an enforcing gcd warns them.")
    WARNED = ("warned", "wait", "Its people are warned, and `gcd/delete-after` has not come",
        "Add gcd/keep if it should stay.")
    OUTSIDE_WINDOW = ("outside-window", "wait", "It is due, and none of its `windows` is open",
        "Nothing to do: it goes when the next one opens.")
    DATA_KEPT = ("data-kept", "wait", "A volume's data is kept for `keepData`",
        "Restore its claim if the data is wanted.")
    EARLIER_STAGE = ("earlier-stage", "wait", "Something in an earlier stage must go first",
        "See what keeps that object.")
    IN_USE = ("in-use", "wait", "A live object refers to it; for a disk, a claim or an attachment",
        "Remove the user, or its reference, if it should go.")
    MENTIONED = ("mentioned", "wait", "A custom resource, annotation, argument or `env` names it",
        "Remove the mention, or list its kind under use.ignore.")
    USE_UNKNOWN = "use-unknown", "wait", "A kind that may use it can't be read", *_DIAGNOSE
    REACHES_KEPT = ("cascade-reaches-kept", "wait",
        "Kubernetes would then delete something that must stay",
        "Take that object's ownerReference off, or free it too.")
    NOT_EMPTY = ("namespace-not-empty", "wait", "A Namespace still holds objects",
        "Empty it, or set contents: delete in its policy.")
    HAS_INSTANCES = "has-instances", "wait", "A CRD still has instances", "Delete those first."
    TERMINATING = ("terminating", "wait", "It is deleted, and waits for its finalizers",
        "If it stays, look at the controller of that finalizer.")
    CONTROLLER_PRESENT = ("controller-present", "wait", "Its finalizer's controller is still there",
        "If it stays, look at that controller's log.")
    QUEUE_TERMINATING = ("queue-terminating", "wait", "Somebody deleted a queue that is busy",
        "Let its Workloads finish, or set queues.evictAfter in its policy.")
    WRITE_FAILED = ("write-failed", "wait", "gcd's last write failed, and will be retried",
        "If it goes on, put right what the error names.")
    IN_PROGRESS = "in-progress", "wait", "gcd waits to see the effect of a write", _PASSES
    SYNCING = "syncing", "wait", "A kind is still being listed", "Ask again in a moment."
    FOLLOWS_WAVE = "follows-wave", "wait", "Its owner is in the wave to be approved", *_APPROVE
    DISK_ATTACHED = ("disk-attached", "wait", "A disk is attached, and gcd never detaches",
        "Detach it if it should go.")
    DISK_UNREADY = "disk-unready", "wait", "The cloud does not list a disk as available", _PASSES
    DISK_DELETING = "disk-deleting", "wait", "The cloud is deleting a disk", _PASSES
    SNAPSHOT_PENDING = "snapshot-pending", "wait", "A disk's snapshot is not completed", _PASSES
    WATCH_BEHIND = ("watch-behind", "wait", "A fresh list has a disk's user that the watch lacks",
        "Nothing to do: gcd looks again in a minute.")
    VOLUME_TERMINATING = ("volume-terminating", "wait", "A deleted disk's PV waits for finalizers",
        "If it stays, look at the CSI driver.")
    BALANCER_SERVING = ("balancer-serving", "wait", "A load balancer has a target that may serve",
        "Find out whose that target is. Deregister it if the load balancer should go.")
    BALANCER_BUSY = ("balancer-busy", "wait",
        "The cloud is making or deleting a load balancer, or gcd is reading it", _PASSES)
    BEHIND_BREAKER = ("behind-breaker", "wait",
        "A leftover PV or a repeated snapshot waits for a tripped breaker", *_APPROVE)

    TRIPPED = "breaker-tripped", "hold", "Its policy's breaker has tripped", *_APPROVE
    NEEDS_APPROVAL = ("needs-approval", "hold",
        "gcd never saw its owner, and `unseenGrace` is `never` or Velero restored it", *_APPROVE)
    STILL_SERVING = "still-serving", "hold", "A workload of its cascade has a Ready Pod", *_APPROVE
    CONTROLLER_NEVER_SEEN = ("controller-never-seen", "hold",
        "gcd never saw its finalizer's controller, which may be misnamed", *_APPROVE)
    PAUSED = "paused", "hold", "gcd is paused", "Let gcd write again.", "resume"
    KIND_FAILING = "kind-failing", "hold", "Its own kind can't be watched", *_DIAGNOSE
    OWNER_UNKNOWN = "owner-unknown", "hold", "Its owner can't be read", *_DIAGNOSE
    CONTROLLER_UNKNOWN = "controller-unknown", "hold", "Its controller can't be read", *_DIAGNOSE
    UNREADABLE_CONTENTS = ("namespace-unreadable", "hold", "A Namespace's contents can't be read",
        *_DIAGNOSE)
    KEPT_CONTENTS = ("namespace-has-kept-contents", "hold", "A Namespace holds what must stay",
        "Move or free that object.")
    OWNER_REPLACED = ("owner-replaced", "hold", "Its owner is back with another UID",
        "Link it to the new owner, or set onReplaced in its policy.")
    OWNER_ELSEWHERE = ("owner-elsewhere", "hold", "Its ownerReference can't reach its live owner",
        "Replace the reference with a link.", "migrate")
    MALFORMED_LINK = ("malformed-link", "hold", "Its link has a value that is not valid",
        "Correct the label or annotation.")
    INCOMPLETE_LINK = "incomplete-link", "hold", "Its link lacks a part", "Add the missing part."
    WHERE_FAILED = "where-failed", "hold", "`where` fails on it", "Correct the expression."
    COPIED_MARKS = ("copied-marks", "hold", "No `writtenBy` manager wrote its link",
        "Take the copied marks off, or add its manager to writtenBy.")
    MALFORMED_EXPIRY = ("malformed-expiry", "hold", "Its TTL, or some time on it, can't be read",
        "Correct the value that is named.")
    MANAGED_BY_GITOPS = ("managed-by-gitops", "hold", "Argo CD, Flux or Helm would make it again",
        "Remove it at its source, or add gitops to despite in its policy.")
    NOT_RESTORABLE = ("not-restorable", "hold", "An unused Secret's data would not be journaled",
        "Set journal.keyFile.")
    ASKS_TO_ORPHAN = ("asks-to-orphan", "hold", "It asks that its children outlive it",
        "Delete it by hand with --cascade=orphan, or remove that annotation.")
    DATA_ADRIFT = ("data-adrift", "hold", "A volume that gcd kept lost its claimRef or its policy",
        "Bind it to a claim, or set its reclaim policy yourself and remove gcd/data-hold.")
    TOO_DEEP = "too-deep", "hold", "It is nested too deeply to journal", "Delete it by hand."
    WAIT_CYCLE = ("wait-cycle", "hold", "Some objects wait for each other",
        "Delete or change one by hand.")
    BALANCER_UNKNOWN = ("balancer-unknown", "hold", "The cloud's load balancers can't be read",
        "Put right what the error names.")
    BALANCER_PROTECTED = ("balancer-protected", "hold", "A load balancer has deletion protection",
        "Turn that off if it should go.")
    DISK_UNKNOWN = ("disk-unknown", "hold", "The cloud, or what points at disks, can't be read",
        "Put right what the error names.")
    SNAPSHOTS_UNKNOWN = ("snapshots-unknown", "hold", "A disk's snapshots can't be read",
        "Put right what the error names.")
    SNAPSHOT_FAILED = ("snapshot-failed", "hold", "A disk's snapshot failed",
        "gcd tries twice more, an hour apart. After that, delete the last failed snapshot.")
    DISK_NOT_FOUND = ("disk-not-found", "hold", "A PV's disk is not in this region and account",
        "If the disk is really gone, delete the PersistentVolume.")
    CLUSTER_UNNAMED = ("cluster-unnamed", "hold", "A disk's cluster tag may be another cluster's",
        "Set clusterName in its policy.")
    SEVERAL_VOLUMES = ("several-volumes", "hold", "Two PVs name one disk",
        "Delete the one that is stale.")
    DISK_REPLACED = ("disk-replaced", "hold", "A disk is younger than the PV that names it",
        "Delete the PersistentVolume if it is stale, or the disk if it is garbage.")
    TAG_COPIED = ("tag-copied", "hold", "A disk has gcd's tag of another, as backup tools leave it",
        "Remove the tag. A PV that uses the disk clears it too.")
    TAG_UNREADABLE = ("tag-unreadable", "hold", "A disk's tag of gcd's can't be understood",
        "Upgrade gcd, or remove the tag.")

    OWNER_PRESENT = ("owner-present", "keep", "Its owner is there. `plan` leaves these out",
        "Nothing to do: it stays while its owner does.")
    NO_POLICY = ("no-policy", "keep", "No policy covers it",
        "gcd won't delete it. To have it follow an owner, see gcd link --help.")
    NO_DEADLINE = ("no-deadline", "keep",
        "It has not finished, or its TTL says never. `plan` leaves these out",
        "Nothing to do: no time is running.")
    STILL_USED = ("still-used", "keep", "Something refers to it. `plan` leaves these out",
        "Nothing to do: it stays while it is used.")
    AMONG_NEWEST = ("among-newest", "keep", "It is one of its group's `keepNewest`",
        "Nothing to do: it stays until newer ones come.")
    READ_THROUGH_API = ("read-through-api", "keep", "Such objects are used with no reference",
        "Nothing to do: unused never takes it.")
    LIVE_OWNER = ("live-owner", "keep", "It is expired or unused, but has a live owner",
        "Add owner to despite in its policy if it should go.")
    LIVE_CONTROLLER = ("live-controller", "keep", "A live object controls it",
        "Nothing to do: it stays while its controller does.")
    OPTED_OUT = ("opted-out", "keep", "It has `gcd/keep` or another tool's opt-out, or its PV had",
        "Remove the opt-out if it should go.")
    PROTECTED = ("protected", "keep", "It belongs to Kubernetes or to gcd",
        "Nothing to do: gcd never collects it.")
    OWNER_EXCLUDED = ("owner-excluded", "keep", "Its owner's namespace is in `excludeNamespaces`",
        "Take that namespace off the list if it should go.")
    KEPT_UNTIL_OWNER = ("kept-until-owner", "keep", "It has `gcd/keep: until-owner`",
        "Bring its owner back, or remove gcd/keep if it should go.")
    ORPHANED_ON_PURPOSE = ("orphaned-on-purpose", "keep", "Its owner went with `--cascade=orphan`",
        "Nothing to do: it was left behind on purpose.")
    UNLINKED_ELEMENT = ("unlinked-element", "keep", "An element of `each` names no owner",
        "Nothing to do: that element may still be wanted.")
    OTHER_CLUSTER = "other-cluster", "keep", "It has another cluster's tag", _NOT_OURS
    DISK_SHARED = "disk-shared", "keep", "A disk's cluster tag doesn't say `owned`", _NOT_OURS
    NO_PROOF = "no-proof", "keep", "Nothing proves that a disk is this cluster's", _NOT_OURS
    NOT_PROVISIONED = ("not-provisioned", "keep", "A PV was not made by its CSI driver",
        "Nothing to do: its storage may be somebody else's.")
    DISK_MANAGED = ("disk-managed", "keep", "A disk is etcd's or a CloudFormation stack's",
        "Nothing to do: it goes with that.")
    VOLUME_OWNED = ("volume-owned", "keep", "A disk's PV has a link or a cluster-scoped controller",
        "Nothing to do: the disk's wait starts when that PV is deleted.")
    ONLY_REPORTED = ("only-reported", "keep", "A load balancer's policy has no `after`",
        "Add after if such load balancers should go.")
    CLASS_NOT_COLLECTED = ("class-not-collected", "keep", "A disk's class is not under `collect`",
        "Add the class to collect if such disks should go.")
    # fmt: on


# `gcd approve` releases these.
APPROVABLE = frozenset(
    {Reason.TRIPPED, Reason.NEEDS_APPROVAL, Reason.CONTROLLER_NEVER_SEEN, Reason.STILL_SERVING}
)
USED = frozenset({Reason.IN_USE, Reason.MENTIONED})
BEHIND_A_CHILD = frozenset({Reason.REACHES_KEPT, Reason.KEPT_CONTENTS})
# Nothing is amiss, so the board and `plan` leave these out.
ORDINARY = frozenset({Reason.OWNER_PRESENT, Reason.NO_DEADLINE, Reason.STILL_USED})
# Whether it is garbage can't be told, so what is marked on it stays as it is.
UNSURE = frozenset(
    {Reason.SYNCING, Reason.KIND_FAILING, Reason.USE_UNKNOWN}
    | {Reason.OWNER_UNKNOWN, Reason.CONTROLLER_UNKNOWN, Reason.BALANCER_UNKNOWN}
)
# Only time ends these.
FOR_A_TIME = frozenset(
    {Reason.GRACE, Reason.NOT_DUE, Reason.WARNED, Reason.OUTSIDE_WINDOW, Reason.DATA_KEPT}
)
