"""The fix for an ownerReference that should not be there."""

from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Meta
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.fixes import Fix
from gcd.inspect.doctor.migration import plan_migration
from gcd.inspect.doctor.owners import Owner
from gcd.inspect.shell import Shell, target

WEBHOOK_KINDS = tuple(
    f"{name}WebhookConfiguration.admissionregistration.k8s.io"
    for name in ("Mutating", "Validating")
)


def reference_fix(shell: Shell, kind: Kind, meta: Meta, owners: list[Owner]) -> tuple[str, Fix]:
    """A sentence on what the fix does, and its command."""
    migration = plan_migration(kind, meta, owners)
    if migration and migration.outcome == "planned":
        command = shell.gcd("migrate", target(kind, meta), "--apply")
        advice = (
            "The fix replaces the reference with gcd's labels, and deletes nothing. A policy with "
            "`owner: gcd-labels` then deletes it once that owner goes."
        )
        return advice, fixes.change(command)
    if len(owners) > 1:
        # With one reference removed, the built-in collector would go by the others alone.
        advice = "It has several owners, so choose which of them should decide."
        return advice, fixes.edit(shell, kind, meta)
    if kind.id in WEBHOOK_KINDS and migration and migration.reason != "linked-elsewhere":
        advice = (
            "Its Service is a steadier owner: the flyte and webhooks presets follow that, "
            "and the command shows what they would collect."
        )
        return advice, fixes.plan_of_presets(shell)
    advice = (
        "The fix removes the reference, and deletes nothing. It then follows no owner by that "
        "reference, so delete it yourself once it is not wanted."
    )
    return advice, fixes.change(drop_reference(shell, kind, meta))


def drop_reference(shell: Shell, kind: Kind, meta: Meta) -> str:
    """Remove an object's only reference."""
    uid = (meta.owner_references or ())[0].uid
    return shell.remove(kind, meta, "/metadata/ownerReferences/0", "/uid", uid)
