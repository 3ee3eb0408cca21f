"""The fix for an ownerReference that should not be there."""

from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Meta
from gcd.inspect.doctor.migration import plan_migration
from gcd.inspect.doctor.owners import Owner
from gcd.inspect.shell import Shell, target

WEBHOOK_KINDS = tuple(
    f"{name}WebhookConfiguration.admissionregistration.k8s.io"
    for name in ("Mutating", "Validating")
)


def reference_fix(shell: Shell, kind: Kind, meta: Meta, owners: list[Owner]) -> tuple[str, str]:
    """A sentence on what the fix does, and its command."""
    migration = plan_migration(kind, meta, owners)
    if migration and migration.outcome == "planned":
        command = shell.gcd("migrate", target(kind, meta), "--apply")
        return "The fix replaces the reference with gcd's labels.", command
    if len(owners) > 1:
        # With one reference removed, the built-in collector would go by the others alone.
        advice = "It has several owners, so choose which of them should decide."
        return advice, shell.on("edit", kind, meta)
    if kind.id in WEBHOOK_KINDS and migration and migration.reason != "linked-elsewhere":
        advice = (
            "Its Service is a steadier owner: the flyte and webhooks presets follow that, "
            "and the fix shows what they would collect."
        )
        return advice, shell.gcd("plan")
    return "The fix removes the reference, and deletes nothing.", drop_reference(shell, kind, meta)


def drop_reference(shell: Shell, kind: Kind, meta: Meta) -> str:
    """Remove an object's only reference."""
    uid = (meta.owner_references or ())[0].uid
    return shell.remove(kind, meta, "/metadata/ownerReferences/0", "/uid", uid)
