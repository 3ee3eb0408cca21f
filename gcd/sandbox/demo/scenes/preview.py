"""A preview namespace is warned, expires, and is restored with its claim."""

from gcd.core.model import keys
from gcd.core.model.objects import Body, dig
from gcd.sandbox import bodies
from gcd.sandbox.demo.stage import Scene, Stage
from gcd.sandbox.storage import DRIVER, is_bound, provision, state_of

NAME = "pr-482"
POLICY = {
    "name": "previews",
    "objects": [{"kind": "Namespace", "selector": "env=preview", "contents": "delete"}],
    "expire": {"after": "1s"},
    "warn": "1s",
    "grace": "0s",
}


def play(stage: Stage) -> None:
    api = stage.api

    def annotation(body: Body, key: str) -> str:
        return str(dig(api.get(body), "metadata", "annotations", key) or "")

    stage.need_controllers()
    stage.act("Without gcd")
    preview = api.create(bodies.namespace(NAME, labels={"env": "preview"}))
    api.create(bodies.resource("storage.k8s.io/v1", "StorageClass", "disks", provisioner=DRIVER))
    claim = api.create(bodies.pvc("database", NAME, spec={"storageClassName": "disks"}))
    volume = provision(api, claim)
    app = api.create(bodies.deployment("shop", NAME, bodies.pod_spec(claims=["database"])))
    stage.step(f"A pull request gets the namespace {NAME}, with an app and its database's claim.")
    stage.harm(
        "Nothing owns it, so it stays. Whoever deletes it also loses the disk, whose reclaim "
        "policy is Delete.",
        lambda: is_bound(api, claim, volume) and state_of(api.get(volume)) == ("Bound", "Delete"),
    )

    stage.act("With gcd")
    with stage.daemon(POLICY):
        stage.good(
            f"gcd first warns that it will go, with {keys.DELETE_AFTER}.",
            lambda: annotation(preview, keys.DELETE_AFTER),
        )
        stage.good(
            "It expires. gcd deletes it, but sets its volume to Retain for a week.",
            lambda: (
                stage.gone(preview, claim, app)
                and state_of(api.get(volume)) == ("Released", "Retain")
            ),
        )
        stage.step("Somebody still needed it.")
        stage.restore(f"namespace/{NAME}")
        stage.good(
            "The namespace and its app are back, and the claim is bound to the same volume.",
            lambda: api.exists(app) and is_bound(api, claim, volume),
        )
        stage.good(
            f"The volume has its own reclaim policy again, and {keys.KEEP_UNTIL} gives the "
            "namespace another week.",
            lambda: (
                state_of(api.get(volume)) == ("Bound", "Delete")
                and annotation(preview, keys.KEEP_UNTIL)
            ),
        )


SCENE = Scene(
    "Preview: a forgotten namespace expires, and comes back with its data",
    "The demo makes the volume, as a CSI driver would. It has no disk behind it.",
    "gcd warned, deleted an expired namespace, and restored it with its volume.",
    play,
)
