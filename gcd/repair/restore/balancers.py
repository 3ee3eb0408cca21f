"""Making a deleted load balancer again, with its parts; or one part alone."""

import msgspec
from pydantic import ValidationError

from gcd.cloud.providers import open_balancers
from gcd.core.balancers import tags
from gcd.core.balancers.model import TARGET_GROUP, Balancer, Part, Remains
from gcd.core.model import keys
from gcd.policy.balancers import LoadBalancers
from gcd.ports.balancers import Balancers, Shortfall
from gcd.ports.cloud import CloudError
from gcd.ports.journal import Record
from gcd.repair.restore.restoration import Restoration, Restored

_AGAIN = "restore it again to go on from there"


async def restore_balancer(run: Restoration, record: Record) -> Restored:
    """It is safe to call again, as it finds what an earlier call made."""
    try:
        remains = msgspec.convert(record.body, Remains)
        like = remains.balancer or remains.part
        if like is None or (isinstance(like, Balancer) and like.details is None):
            return Restored("failed", "its record does not say how it was set up")
        place = {"provider": remains.provider, "region": remains.region}
        # A restore asks nothing about any cluster.
        cloud = await open_balancers(LoadBalancers.model_validate(place | {"clusterName": "-"}))
        return await _restore(cloud, like, dry_run=run.dry_run)
    except msgspec.ValidationError as error:
        return Restored("failed", f"its record can't be understood: {error}")
    except KeyError as error:
        return Restored("failed", f"its record can't be understood: it lacks {error}")
    except ValidationError:
        return Restored("failed", "its record does not say where it was")
    except CloudError as error:
        return Restored("failed", str(error) + f"; {_AGAIN}" * (error.cause != "rejected"))


async def _restore(cloud: Balancers, like: Balancer | Part, *, dry_run: bool) -> Restored:
    found = await _earlier(cloud, like)
    if found and found.uid == like.uid:
        return Restored("present", "it was never deleted")
    if found and tags.RESTORING not in found.tags:
        return Restored("present", f"it is already back, as {_address(found)}")
    if dry_run:
        lost = "with a new DNS name, and no targets" if isinstance(like, Balancer) else ""
        return Restored("would-restore", lost)

    shortfall = Shortfall()
    parts = await _parts(cloud, like, shortfall) if isinstance(like, Balancer) else {}
    made = await _make(cloud, like, found, parts, shortfall)
    story = [f"as {_address(made)}, tagged {keys.KEEP}"]
    if isinstance(like, Balancer):
        story.append(f"the DNS name is new: {like.dns_name} is lost for good")
        story.append("register its targets again")
    story += [f"without {what}" for what in shortfall.left_out]
    if shortfall.refused:
        return Restored("failed", "; ".join([f"partly back, {story[0]}", *story[1:]])).noting(
            "; ".join([*dict.fromkeys(shortfall.refused), _AGAIN])
        )
    return Restored("restored", "; ".join(story))


async def _parts(cloud: Balancers, like: Balancer, shortfall: Shortfall) -> dict[str, str]:
    """Each part's uid of today, by its old one. A group that was not its own isn't made."""
    parts = {}
    for part in like.details.parts if like.details else ():
        if await cloud.read_part(part):
            parts[part.uid] = part.uid
            if like.owns(part):  # gcd may be about to delete it
                await cloud.tag(part, {keys.KEEP: "true", tags.FOLLOWS: ""})
        elif like.owns(part) or part.kind == TARGET_GROUP:
            made = await _make(cloud, part, await _earlier(cloud, part), parts, shortfall)
            parts[part.uid] = made.uid
        else:
            shortfall.left_out.append(f"security group {part.name}, which is gone")
    return parts


async def _earlier(cloud: Balancers, like: Balancer | Part) -> Balancer | Part | None:
    """The thing itself, or what a restore has made of it. Nobody else's is ever changed."""
    found = await cloud.namesake(like)
    if found and found.uid != like.uid and not tags.is_restored_from(found, like):
        raise CloudError(f"{_address(found)} has taken the name of {like.name}", "rejected")
    return found


async def _make(
    cloud: Balancers,
    like: Balancer | Part,
    found: Balancer | Part | None,
    parts: dict[str, str],
    shortfall: Shortfall,
) -> Balancer | Part:
    if found and tags.RESTORING not in found.tags:
        return found
    made = found or await cloud.create(like, tags.of_restored(like), parts, shortfall)
    await cloud.furnish(made, like, parts, shortfall)
    if not shortfall.refused:
        await cloud.tag(made, {tags.RESTORING: ""})
    return made


def _address(resource: Balancer | Part) -> str:
    return resource.dns_name if isinstance(resource, Balancer) else resource.uid
