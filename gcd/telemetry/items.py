"""The notice about one object: its warning, or its removal for a cause of its own."""

from dataclasses import replace

from gcd.core.balancers.model import BALANCER, SECURITY_GROUP, TARGET_GROUP
from gcd.core.disks.model import DISK, SNAPSHOT
from gcd.core.facts import World
from gcd.core.model import kinds
from gcd.core.model.objects import format_time
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.text import printable
from gcd.core.model.verdict import Finding, Verdict
from gcd.policy.moment import DAY
from gcd.policy.schema import Policy
from gcd.ports.writes import Write
from gcd.telemetry.cloud_commands import keep_in_cloud
from gcd.telemetry.notices import Command, Item, ItemTopic, Notice

KEEP_DAYS = 7
LONGEST_WHY = 400

# Such an object has no owner whose cascade would report it.
OWN_CAUSES = (Reason.EXPIRED, Reason.UNUSED)
DISK_LEAKED = "disk-leaked"
BALANCER_KINDS = (BALANCER, TARGET_GROUP, SECURITY_GROUP)
CLOUD_KINDS = (DISK, SNAPSHOT, *BALANCER_KINDS)


def cause_of(verdict: Verdict) -> Finding:
    return verdict.cause or Finding(verdict.reason, verdict.message)


def cause_label(verdict: Verdict) -> str:
    """One of five values, for a metric."""
    reason = verdict.cause.reason if verdict.cause else verdict.reason
    if reason in OWN_CAUSES:
        return reason.value
    if verdict.subject.kind in BALANCER_KINDS:
        return Reason.BALANCER_LEFT.value
    of_a_disk = verdict.subject.kind in (DISK, SNAPSHOT) or reason is Reason.DISK_DELETED
    return DISK_LEAKED if of_a_disk else Reason.OWNER_GONE.value


def cause_label_of_policy(policy: Policy) -> str:
    if policy.volumes:
        return DISK_LEAKED
    if policy.load_balancers:
        return Reason.BALANCER_LEFT.value
    own = Reason.EXPIRED if policy.expire else Reason.UNUSED
    return (own if policy.is_timed else Reason.OWNER_GONE).value


def balancer_namespace(verdict: Verdict) -> str:
    """That of what a load balancer was made for. An IngressGroup has none."""
    made_for = str((verdict.details or {}).get("madeFor") or "").split("/")
    return made_for[1] if len(made_for) == 3 else ""


def notice_of(topic: ItemTopic, write: Write, world: World) -> Notice:
    verdict, cause = write.verdict, cause_of(write.verdict)
    subject, uid, why = verdict.subject, verdict.uid, cause.message
    keep = _keep(subject, world) if topic == "warning" else ()
    details, keep_until = verdict.details or {}, write.action.delete_after + KEEP_DAYS * DAY
    if subject.kind == BALANCER:
        why += f"; {details['dnsName']} will be lost for good" if details.get("dnsName") else ""
        keep = keep_in_cloud(verdict, keep_until, world)
    elif cause.reason is Reason.VOLUME_RETAINED:
        entry = world.index.get(subject)
        if entry and (binding := entry.traits.binding):
            why += f"; its last claim was {binding.claim.namespace}/{binding.claim.name}"
    elif subject.kind == DISK:
        why += f"; its last claim was {details['lastClaim']}" if details.get("lastClaim") else ""
        # A disk is no Kubernetes object, so its volume takes the Event and the opt-out.
        volume = world.index.get(Ref(kinds.VOLUME, "", details.get("persistentVolume") or ""))
        if volume is None:
            keep = keep_in_cloud(verdict, keep_until, world)
        else:
            subject, uid, keep = volume.ref, volume.uid, _keep(volume.ref, world)
    item = Item(
        verdict.subject,
        verdict.uid,
        verdict.policy,
        cause.reason.value,
        printable(why, LONGEST_WHY),
        write.trace_id,
        write.action.delete_after,
        keep,
    )
    deleted = {subject.kind: 1} if topic == "collected" else {}
    about = (subject, uid, (item.policy,), item.trace_id)
    return Notice(topic, sentence(topic, item), *about, deleted, command=keep, items=(item,))


def for_team(notice: Notice, team: str, why: str | None) -> Notice:
    """A copy for one team, with another `why` if the true one could name what is not theirs."""
    items = tuple(replace(item, why=why or item.why) for item in notice.items)
    return Notice(notice.topic, "", deleted=notice.deleted, team=team, items=items)


def sentence(topic: str, item: Item) -> str:
    if topic == "warning":
        when = format_time(item.delete_after)
        what = f"will delete {item.ref} after {when}"
    elif topic == "reclaimed":
        what = f"handed {item.ref} back to its driver, which deletes its data"
    else:
        what = f"deleted {item.ref}"
    return f"Policy {item.policy} {what}: {item.why}"


def _keep(ref: Ref, world: World) -> Command:
    short = ref.kind.partition(".")[0]
    meant = world.rules.catalog.resolve(short)
    kind = short if meant and meant.id == ref.kind else ref.kind
    where = ("-n", ref.namespace) if ref.namespace else ()
    return "gcd", "keep", f"{kind}/{ref.name}", *where, "--for", f"{KEEP_DAYS}d"
