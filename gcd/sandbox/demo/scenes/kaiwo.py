"""A cascade reaches a busy Kueue queue."""

from gcd.core.model import keys
from gcd.core.model.objects import Body
from gcd.sandbox import bodies, kueue_bodies
from gcd.sandbox.api import Api, ApiError
from gcd.sandbox.demo import admission
from gcd.sandbox.demo.stage import Scene, Stage, preset
from gcd.sandbox.kueue import Kueue, Queues
from gcd.sandbox.kueue_rules import has_condition

GROUP = "kaiwo.silogen.ai"
KIND = "KaiwoQueueConfig"
CONFIG = bodies.resource(f"{GROUP}/v1alpha1", KIND, "kaiwo")
NAMESPACE = "research"


def install(stage: Stage) -> None:
    stage.api.install_crd(GROUP, KIND, False, versions=["v1alpha1"])
    Kueue(stage.api).install()


def play(stage: Stage) -> None:
    stage.need_controllers()
    stage.namespaces(NAMESPACE)
    kueue = Kueue(stage.api)
    kueue.start()
    try:
        _without_gcd(stage, kueue)
        config = stage.api.create(CONFIG)
        teams = [_Team(stage, kueue, name, config) for name in ("training", "inference")]
        _under_admission_policy(stage, teams)
        _with_label_links(stage, teams)
    finally:
        kueue.stop()


class _Team:
    """Queues as Kaiwo makes them, with one job running."""

    def __init__(self, stage: Stage, kueue: Kueue, name: str, config: Body) -> None:
        self.name = name
        self._api = api = stage.api
        self._kueue = kueue
        flavor = api.create(kueue_bodies.resource_flavor(name, owners=[config]))
        queue = api.create(kueue_bodies.cluster_queue(name, [name], owners=[config]))
        local = api.create(kueue_bodies.local_queue(name, NAMESPACE, name, owners=[queue]))
        self.queues = Queues(flavor, queue, local)
        self._job = kueue.submit(name, NAMESPACE, name)
        kueue.settle()

    def is_running(self) -> bool:
        return has_condition(self._api.get(self._job) or {}, "Admitted")

    def stop_policy(self) -> str | None:
        queue = self._api.get(self.queues.cluster_queue)
        return queue["spec"]["stopPolicy"] if queue else None

    def finish(self) -> None:
        self._kueue.finish(self._job)

    def adopt(self, config: Body) -> None:
        references = {"ownerReferences": [bodies.owner_reference(config)]}
        for each in (self.queues.flavor, self.queues.cluster_queue):
            self._api.patch(each, {"metadata": references})

    def link_by_labels(self) -> None:
        for each, labels in (
            (self.queues.cluster_queue, {f"{GROUP}/managed-by": "kaiwo"}),
            (self.queues.flavor, {keys.OWNER_KIND: f"{KIND}.{GROUP}", keys.OWNER_NAME: "kaiwo"}),
        ):
            self._api.patch(each, {"metadata": {"ownerReferences": None, "labels": labels}})


def _without_gcd(stage: Stage, kueue: Kueue) -> None:
    api = stage.api
    stage.act("Without gcd")
    team = _Team(stage, kueue, "batch", api.create(CONFIG))
    queue = team.queues.cluster_queue
    api.delete(CONFIG)
    stage.step("Kaiwo's config owns a ClusterQueue with a running job. The config is deleted.")
    stage.until(lambda: not stage.alive(queue), "the built-in collector")
    stage.harm(
        "The queue sticks in Terminating, and creating its replacement fails with 409.",
        lambda: _is_in_the_way(api, team.name),
    )
    stage.doctor("terminating", team.name, "Terminating", "Workload")
    team.finish()
    stage.until(lambda: stage.gone(*team.queues), "the stuck queue to go")


def _is_in_the_way(api: Api, name: str) -> bool:
    try:
        api.create(kueue_bodies.cluster_queue(name, [name]))
    except ApiError as error:
        return error.status == 409 and "being deleted" in error.text
    return False


def _all_is_well(stage: Stage, teams: list[_Team], stop_policy: str = "None") -> bool:
    return all(
        stage.alive(*team.queues) and team.is_running() and team.stop_policy() == stop_policy
        for team in teams
    )


def _under_admission_policy(stage: Stage, teams: list[_Team]) -> None:
    api, audit = stage.api, stage.plane.audit
    stage.act("With gcd's admission policy, and Kaiwo's own ownerReferences")
    api.create_many(admission.policy_objects())
    stage.step("config/admission/protect-busy-queues.yaml is applied. Two new queues run jobs.")
    guarded = [each for team in teams for each in (team.queues.flavor, team.queues.cluster_queue)]
    stage.until(lambda: all(admission.refuses(api, each) for each in guarded), "the policy")
    since = audit.mark()
    api.delete(CONFIG)

    def refused() -> int:
        deletes = audit.events(since, user=admission.COLLECTOR, verb="delete", code=403)
        return len({(event.resource, event.name) for event in deletes})

    stage.good(
        "The config is deleted, and the collector's deletes of its queues and flavors are refused.",
        lambda: refused() == len(guarded),
    )
    config = api.create(CONFIG)
    for team in teams:
        team.adopt(config)
    stage.good(
        "The config is made again and adopts them. Nothing sticks, and the jobs run on.",
        lambda: _all_is_well(stage, teams),
        lasting=1,
    )


def _with_label_links(stage: Stage, teams: list[_Team]) -> None:
    api = stage.api
    stage.act("With gcd, and labels in place of those ownerReferences")
    for team in teams:
        team.link_by_labels()
    with stage.daemon(preset("kaiwo"), preset("gcd-labels")) as since:
        api.delete(CONFIG)
        stage.good(
            "The config is deleted. gcd puts the busy queues on Hold, and deletes nothing.",
            lambda: _all_is_well(stage, teams, "Hold") and not stage.deleted_by_gcd(since),
        )
        api.create(CONFIG)
        stage.good(
            "The config is made again. gcd lifts the Hold. Nothing sticks, and the jobs run on.",
            lambda: _all_is_well(stage, teams),
        )
        api.delete(CONFIG)
        stage.step("The config is deleted for good.")
        stage.until(lambda: _all_is_well(stage, teams, "Hold"), "the Hold")
        for position, team in enumerate(teams):
            _finish(stage, since, team, teams[position + 1 :])


def _finish(stage: Stage, since: int, team: _Team, busy: list[_Team]) -> None:
    def went_in_order() -> bool:
        deleted = [e.resource for e in stage.deleted_by_gcd(since) if e.name == team.name]
        return stage.gone(*team.queues) and deleted == ["clusterqueues", "resourceflavors"]

    team.finish()
    others = " The busy queue stays." if busy else ""
    stage.good(
        f"The {team.name} job finishes: its queue goes, then its flavor.{others}",
        lambda: went_in_order() and _all_is_well(stage, busy, "Hold"),
    )


SCENE = Scene(
    "Kaiwo: a cascade reaches a busy Kueue queue",
    "a small controller plays Kueue, and the demo plays Kaiwo.",
    "no queue stuck under running jobs, and each went once it was idle.",
    play,
    install,
)
