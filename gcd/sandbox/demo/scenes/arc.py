"""An owner in another namespace."""

from gcd.sandbox import bodies
from gcd.sandbox.demo.stage import Scene, Stage, preset

GROUP = "actions.github.com"
VERSION = "v1alpha1"
RUNNERS, SYSTEM = "arc-runners", "arc-systems"
NAME = "ci-listener"
MANAGER = "manager"  # the name under which ARC writes


def install(stage: Stage) -> None:
    for kind in ("AutoscalingRunnerSet", "AutoscalingListener"):
        stage.api.install_crd(GROUP, kind, versions=[VERSION])


def play(stage: Stage) -> None:
    api, version = stage.api, f"{GROUP}/{VERSION}"
    stage.need_controllers()
    stage.namespaces(RUNNERS, SYSTEM)

    stage.act("Without gcd")
    runners = api.create(bodies.resource(version, "AutoscalingRunnerSet", "ci", RUNNERS))
    identity = (version, "AutoscalingListener", NAME, SYSTEM)
    listener = api.create(bodies.resource(*identity, owners=[runners]))
    stage.step(f"A listener in {SYSTEM} has an ownerReference to its runner set in {RUNNERS}.")
    stage.harm(
        "The built-in collector deletes the listener while its owner lives.",
        lambda: stage.gone(listener) and stage.alive(runners),
    )
    stage.until(
        lambda: api.list("v1", "Event", SYSTEM, field_selector="reason=OwnerRefInvalidNamespace"),
        "the collector's Event",
    )

    stage.doctor("impossible-owner", NAME, "another namespace")

    stage.act("With gcd")
    labels = {f"{GROUP}/scale-set-name": "ci", f"{GROUP}/scale-set-namespace": RUNNERS}
    listener = api.create(bodies.resource(*identity, labels=labels), manager=MANAGER)
    role_labels = {**labels, "auto-scaling-listener-name": NAME}
    role = api.create(bodies.role(NAME, RUNNERS, labels=role_labels), manager=MANAGER)
    stage.step("The listener and its Role are made with ARC's labels, and no ownerReference.")
    with stage.daemon(preset("arc")) as since:
        stage.good(
            "Both stay while the runner set lives.", lambda: stage.alive(listener, role), lasting=2
        )
        api.delete(runners)
        stage.step("The runner set is deleted.")
        order = ["autoscalinglisteners", "roles"]
        stage.good(
            f"gcd collects AutoscalingListener/{SYSTEM}/{NAME} across namespaces, then its Role.",
            lambda: (
                stage.gone(listener, role)
                and [event.resource for event in stage.deleted_by_gcd(since)] == order
            ),
        )


SCENE = Scene(
    "ARC: the owner is in another namespace",
    "actions-runner-controller does not run; its CRDs are minimal copies.",
    "gcd collected a cross-namespace dependent, and only once its owner was gone.",
    play,
    install,
)
