"""Each preset of owners on one cluster, with true orphans and the look-alikes that must survive.

The cluster lives one story, and the tests read its record. First the owners of Helm's, ARC's,
Flyte's and Kaiwo's objects go, and a reader plans with no config. Then the other owners go, and
every preset enforces with no wait.
"""

from collections import defaultdict
from types import SimpleNamespace

import pytest

from gcd.policy.known_kinds import KNOWN_KINDS
from gcd.policy.loader import preset_config
from gcd.policy.preset_files import preset_names
from gcd.sandbox import bodies, kueue_bodies
from gcd.sandbox.control_plane import ControlPlane
from gcd.sandbox.kueue import Kueue
from tests.support.daemon import Gcd
from tests.support.scene import identity, listed

OF_OWNERS = [name for name in preset_names() if preset_config([name]).policies[0].owner]
FIRST_MINUTE = ("helm", "arc", "flyte", "kaiwo")
NAMESPACES = ("apps", "other", "argocd", "arc-systems")
CUSTOM = {k.name: k for k in KNOWN_KINDS if not k.built_in and "kueue" not in k.group}


def custom(kind, name, namespace=None, **extra):
    return bodies.resource(f"{CUSTOM[kind].group}/v1", kind, name, namespace, **extra)


def endpoints(name, **extra):
    return bodies.resource("v1", "Endpoints", name, "apps", **extra)


class Scene:
    """One preset's objects: owners that will go, their orphans, and all that must stay."""

    def __init__(self, api):
        self._api = api
        self.manager = ""  # the name under which the preset's tool writes
        self.owners, self.orphans, self.survivors, self.copies = [], [], [], []

    def _add(self, group, many, manager=None):
        group += [self._api.create(body, manager=manager or self.manager) for body in many]
        return group[-1]

    def goes(self, *many):
        return self._add(self.owners, many)

    def orphan(self, *many):
        return self._add(self.orphans, many)

    def stays(self, *many):
        return self._add(self.survivors, many)

    def copy(self, *many):
        """Objects with a true orphan's marks, which a person wrote."""
        return self._add(self.copies, many, "kubectl-create")

    def child(self, name, **marks):
        """An object that copied its parent's marks. Its reference is not a controller's."""
        parent = self.stays(bodies.config_map(f"{name}-parent", "apps"))
        self.stays(bodies.config_map(name, "apps", owners=[parent], **marks))


def adopted_by(tool, body):
    """A tool that takes an object over leaves the marks of the one before."""
    metadata = body["metadata"]
    field, key, value = {
        "helm": ("annotations", "meta.helm.sh/release-name", "blog"),
        "flux": ("labels", "kustomize.toolkit.fluxcd.io/name", "base"),
        "argocd": ("annotations", "argocd.argoproj.io/tracking-id", "elsewhere"),
        "argocd-2": ("labels", "argocd.argoproj.io/instance", "api"),
        "applyset": ("labels", "applyset.kubernetes.io/part-of", "applyset-nested-v1"),
    }[tool]
    metadata[field] = {**metadata.get(field, {}), key: value}
    if tool == "flux":
        metadata[field]["kustomize.toolkit.fluxcd.io/namespace"] = "other"
    return body


def gcd_labels(scene):
    def link(name):
        keys = {"kind": "Secret", "name": name, "namespace": "other"}
        return {"labels": {f"gcd/owner-{key}": value for key, value in keys.items()}}

    scene.goes(bodies.secret("linked-gone", "other"))
    scene.orphan(bodies.cluster_role("linked", **link("linked-gone")))
    scene.stays(
        bodies.secret("linked-live", "other"),
        bodies.cluster_role("linked-live", **link("linked-live")),
        endpoints("linked", **link("linked-gone")),
    )


def webhooks(scene):
    gone = bodies.webhook("gone.example.com", ("hook-gone", "apps"))
    live = bodies.webhook("live.example.com", ("hook-live", "apps"))
    outside = bodies.webhook("url.example.com", url="https://127.0.0.1:1/")
    scene.goes(bodies.service("hook-gone", "apps"))
    scene.orphan(
        bodies.webhook_configuration("dead", gone),
        bodies.webhook_configuration("dead", gone, mutating=False),
    )
    scene.stays(
        bodies.service("hook-live", "apps"),
        bodies.webhook_configuration("half-dead", gone, live),
        bodies.webhook_configuration("with-url", gone, outside),
        bodies.webhook_configuration("no-hooks"),
    )


def flyte(scene):
    def configuration(name):
        hook = bodies.webhook("flyte-pod-webhook.flyte.org", (name, "apps"))
        rolled = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "old", "uid": "0-1"}
        return bodies.webhook_configuration(name, hook, owners=[rolled | {"controller": True}])

    scene.goes(bodies.service("flyte-pod-webhook", "apps"))
    scene.orphan(configuration("flyte-pod-webhook"))
    scene.stays(
        bodies.service("flyte-pod-webhook", "other"),
        bodies.service("flyte-rolled-out", "apps"),
        configuration("flyte-rolled-out"),
    )


def kaiwo(scene):
    managed = {"kaiwo.silogen.ai/managed-by": "kaiwo"}
    scene.goes(custom("KaiwoQueueConfig", "kaiwo"))
    scene.stays(custom("KaiwoQueueConfig", "ignored"), kueue_bodies.resource_flavor("gpu"))
    scene.orphan(kueue_bodies.cluster_queue("kaiwo", ["gpu"], labels=managed))
    scene.stays(
        kueue_bodies.cluster_queue("own", ["gpu"], labels={"kaiwo.silogen.ai/managed": "true"}),
        kueue_bodies.local_queue("kaiwo", "apps", "kaiwo"),
    )


def arc(scene):
    def of_set(name):
        keys = {"name": name, "namespace": "apps"}
        return {f"actions.github.com/scale-set-{key}": value for key, value in keys.items()}

    def listener(name, runner_set=None, **extra):
        spec = {"autoscalingRunnerSetName": runner_set, "autoscalingRunnerSetNamespace": "apps"}
        spec = spec if runner_set else {}
        return custom("AutoscalingListener", name, "arc-systems", spec=spec, **extra)

    def role(name, runner_set):
        labels = of_set(runner_set) | {"auto-scaling-listener-name": name}
        return bodies.role(name, "apps", labels=labels)

    scene.manager = "manager"
    scene.goes(custom("AutoscalingRunnerSet", "ci", "apps"))
    scene.copy(role("ci-copy", "ci"), listener("ci-copy", "ci"))
    rights = role("ci-1-listener", "ci")
    scene.orphan(
        listener("ci-1-listener", "ci", labels=of_set("ci")),
        listener("only-labels", labels=of_set("ci")),
        listener("labels-stripped", "ci"),
        rights,
        bodies.binding("ci-1-listener", rights, "someone", labels=rights["metadata"]["labels"]),
    )
    scene.stays(
        custom("AutoscalingRunnerSet", "ci", "other"),
        bodies.role("ci-manager-from-the-chart", "apps", labels=of_set("ci")),
        custom("AutoscalingRunnerSet", "big-jobs", "apps", labels=of_set("big_jobs")),
        listener("big-jobs-1-listener", "big-jobs", labels=of_set("big_jobs")),
        role("big-jobs-1-listener", "big_jobs"),
    )


def ephemeral_volumes(scene):
    def claim(owner):
        reference = bodies.owner_reference(owner, controller=True)
        return bodies.pvc(f"{owner['metadata']['name']}-scratch", "apps", owners=[reference])

    scene.orphan(claim(scene.goes(bodies.pod("done", "apps"))))
    scene.stays(
        claim(scene.stays(bodies.pod("running", "apps"))),
        claim(scene.goes(bodies.config_map("not-a-pod", "apps"))),
        bodies.pvc("unowned", "apps"),
    )


def helm(scene):
    def revision(release, namespace="apps"):
        labels = {"owner": "helm", "name": release}
        return bodies.secret(f"sh.helm.release.v1.{release}.v1", namespace, labels=labels)

    def of_release(release, labels=(), annotations=()):
        keys = {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": "apps"}
        return {
            "labels": {"app.kubernetes.io/managed-by": "Helm", **dict(labels)},
            "annotations": {**keys, **dict(annotations)},
        }

    instance = "app.kubernetes.io/instance"
    by_flux = {"helm.toolkit.fluxcd.io/name": "fluxed", "helm.toolkit.fluxcd.io/namespace": "other"}
    scene.manager = "terraform-provider-helm_v2.13.0_x5"
    scene.orphan(bodies.config_map("shop-by-terraform", "apps", **of_release("shop")))
    scene.manager = "helm"
    scene.goes(revision("shop"))
    scene.copy(bodies.config_map("shop-copy", "apps", **of_release("shop")))
    scene.orphan(
        bodies.cluster_role("shop", **of_release("shop")),
        bodies.service("shop", "apps", **of_release("shop", {instance: "shop"})),
    )
    scene.child("shop-child", **of_release("shop"))
    scene.stays(
        revision("shop", "other"),
        revision("blog"),
        bodies.config_map("blog", "apps", **of_release("blog")),
        endpoints("shop-copy", labels=of_release("shop")["labels"]),
        bodies.config_map("shop-hook", "apps", **of_release("shop", (), {"helm.sh/hook": "test"})),
        bodies.secret("shop-record", "apps", **of_release("shop", {"owner": "helm"})),
        bodies.pvc("shop-data", "apps", **of_release("shop")),
        custom("Application", "moved", "argocd"),
        bodies.secret("moved", "apps", **of_release("moved", {instance: "moved"})),
        custom("HelmRelease", "fluxed", "other"),
        bodies.secret("fluxed", "apps", **of_release("fluxed", by_flux)),
    )


def olm(scene):
    def owned(name, kind="ClusterServiceVersion"):
        return {
            "labels": {"olm.owner": name, "olm.owner.kind": kind, "olm.owner.namespace": "apps"}
        }

    scene.manager = "catalog"
    scene.orphan(bodies.config_map("db-bundled", "apps", **owned("db.v1")))
    scene.manager = "olm"
    scene.copy(
        bodies.cluster_role("db-copy", **owned("db.v1")),
        bodies.cluster_role("og-copy", **owned("og", "OperatorGroup")),
    )
    scene.goes(
        custom("ClusterServiceVersion", "db.v1", "apps"), custom("OperatorGroup", "og", "apps")
    )
    scene.orphan(
        bodies.cluster_role("db-old", **owned("db.v1")),
        bodies.cluster_role("og-view", **owned("og", "OperatorGroup")),
    )
    scene.child("db-child", **owned("db.v1"))
    scene.stays(
        custom("ClusterServiceVersion", "db.v2", "apps"),
        bodies.cluster_role("db-adopted", **owned("db.v2")),
        bodies.cluster_role("packageserver", **owned("packageserver")),
        bodies.cluster_role("of-a-catalog", **owned("db.v1", "CatalogSource")),
        endpoints("db", **owned("db.v1")),
    )


def operator_sdk(scene):
    def primary(value, kind):
        key = "operator-sdk/primary-resource"
        return {"annotations": {key: value, f"{key}-type": kind}}

    role = f"ClusterRole.{bodies.RBAC}"
    scene.goes(bodies.secret("sdk-gone", "other"), bodies.cluster_role("sdk-gone"))
    scene.orphan(
        bodies.config_map("sdk-namespaced", "apps", **primary("other/sdk-gone", "Secret")),
        bodies.config_map("sdk-slash", "apps", **primary("/sdk-gone", role)),
        bodies.config_map("sdk-bare", "apps", **primary("sdk-gone", role)),
    )
    scene.child("sdk-child", **primary("other/sdk-gone", "Secret"))
    scene.stays(
        bodies.secret("sdk-live", "other"),
        bodies.cluster_role("sdk-live"),
        bodies.config_map("sdk-live", "apps", **primary("other/sdk-live", "Secret")),
        bodies.config_map("sdk-live-slash", "apps", **primary("/sdk-live", role)),
    )


def applyset(scene):
    def marks(**ids):
        keys = {key.replace("_", "-"): f"applyset-{value}-v1" for key, value in ids.items()}
        return {"labels": {f"applyset.kubernetes.io/{key}": value for key, value in keys.items()}}

    scene.manager = "kubectl"
    scene.orphan(bodies.config_map("member-by-server", "apps", **marks(part_of="gone")))
    scene.manager = "kubectl-client-side-apply"
    scene.copy(bodies.config_map("member-copy", "apps", **marks(part_of="gone")))
    scene.goes(bodies.secret("set-gone", "other", **marks(id="gone")))
    scene.orphan(bodies.config_map("member", "apps", **marks(part_of="gone")))
    scene.child("member-child", **marks(part_of="gone"))
    for tool in ("helm", "flux", "argocd", "argocd-2"):
        member = bodies.config_map(f"member-{tool}", "apps", **marks(part_of="gone"))
        scene.stays(adopted_by(tool, member))
    scene.stays(
        bodies.config_map("nested-parent", "other", **marks(id="nested", part_of="gone")),
        bodies.config_map("nested-member", "apps", **marks(part_of="nested")),
        endpoints("member", **marks(part_of="gone")),
    )


def argocd(scene):
    def tracked(value, installation=None):
        keys = {"tracking-id": value, "installation-id": installation}
        return {"annotations": {f"argocd.argoproj.io/{k}": v for k, v in keys.items() if v}}

    def tracked_map(name, app, **extra):
        return bodies.config_map(name, "apps", **tracked(f"{app}:/ConfigMap:apps/{name}", **extra))

    scene.manager = "argocd-application-controller"
    scene.orphan(tracked_map("web-replaced", "web"))
    scene.manager = "argocd-controller"
    scene.copy(tracked_map("web-by-hand", "web"))
    scene.goes(custom("Application", "web", "argocd"), custom("Application", "api", "other"))
    scene.orphan(
        tracked_map("web", "web"),
        tracked_map("api", "other_api"),
        bodies.cluster_role("web:a_b", **tracked(f"web:{bodies.RBAC}/ClusterRole:apps/web:a_b")),
    )
    scene.stays(*(adopted_by(t, tracked_map(f"web-{t}", "web")) for t in ("helm", "applyset")))
    original = tracked("web:/ConfigMap:apps/web")
    scene.stays(
        custom("Application", "api", "argocd"),
        custom("Application", "web", "other"),
        tracked_map("api-live", "api"),
        tracked_map("web-live", "other_web"),
        tracked_map("of-another-argo", "web", installation="hub"),
        bodies.config_map("copied-web", "apps", **original),
        bodies.config_map("web", "other", **original),
        bodies.secret("web", "apps", **original),
        bodies.service("web", "apps", **tracked("web:serving.knative.dev/Service:apps/web")),
        bodies.config_map("web-labelled", "apps", labels={"app.kubernetes.io/instance": "web"}),
    )


def flux(scene):
    def applied(controller, name):
        keys = {"name": name, "namespace": "other"}
        return {"labels": {f"{controller}.toolkit.fluxcd.io/{k}": v for k, v in keys.items()}}

    scene.goes(custom("Kustomization", "infra", "other"), custom("HelmRelease", "cache", "other"))
    scene.copy(
        bodies.config_map("infra-copy", "apps", **applied("kustomize", "infra")),
        bodies.config_map("cache-copy", "apps", **applied("helm", "cache")),
    )
    scene.manager = "kustomize-controller"
    scene.orphan(bodies.config_map("infra", "apps", **applied("kustomize", "infra")))
    scene.child("infra-child", **applied("kustomize", "infra"))
    for tool in ("helm", "argocd-2", "applyset"):
        moved = bodies.config_map(f"infra-{tool}", "apps", **applied("kustomize", "infra"))
        scene.stays(adopted_by(tool, moved))
    scene.stays(
        custom("Kustomization", "base", "other"),
        bodies.config_map("base", "apps", **applied("kustomize", "base")),
        endpoints("infra", **applied("kustomize", "infra")),
    )
    scene.manager = "helm-controller"
    scene.orphan(bodies.config_map("cache", "apps", **applied("helm", "cache")))
    installed = {"meta.helm.sh/release-name": "cache"}
    scene.stays(
        bodies.secret("cache-revision", "other", labels={"owner": "helm", "name": "cache"}),
        bodies.config_map("installed", "apps", annotations=installed, **applied("helm", "cache")),
    )


def reader_kubeconfig(plane):
    user = plane.new_user()
    role = bodies.cluster_role("read", rules=[bodies.rule(["*"], ["*"], ["get", "list", "watch"])])
    plane.api.create_many([role, bodies.binding("read", role, user.name)])
    return plane.write_kubeconfig(token=user.token)


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    with ControlPlane() as plane, Kueue(plane.api) as kueue:
        api = plane.api
        for kind in CUSTOM.values():
            api.install_crd(kind.group, kind.name, kind.namespaced)
        api.create_many(bodies.namespace(name) for name in NAMESPACES)
        scenes = defaultdict(lambda: Scene(api))
        for build in (
            *(gcd_labels, webhooks, flyte, kaiwo, arc, ephemeral_volumes, helm, olm),
            *(operator_sdk, applyset, argocd, flux),
        ):
            build(scenes[build.__name__.replace("_", "-")])
        kueue.settle()
        gcd = Gcd(tmp_path_factory.mktemp("gcd"), plane.kubeconfig, "gcd")
        reader = reader_kubeconfig(plane)

        def plan_without_owners_of(names):
            for owner in (owner for name in names for owner in scenes[name].owners):
                api.delete(owner)
            return listed(gcd.plan("--after-grace", config=False, kubeconfig=reader))

        def is_intact(body):
            live = api.get(body)
            return bool(live) and "deletionTimestamp" not in live["metadata"]

        first_plan = plan_without_owners_of(FIRST_MINUTE)
        full_plan = plan_without_owners_of(scenes)
        at_once = {"mode": "enforce", "grace": "0s", "unseenGrace": "0s"}
        done = gcd.run("run", "--once", {"policies": [{"preset": n, **at_once} for n in scenes]})
        assert done.returncode == 0, done.stderr
        everything = [body for s in scenes.values() for body in s.orphans + s.survivors + s.copies]
        intact = {identity(body) for body in everything if is_intact(body)}
        gcd.close()
    return SimpleNamespace(scenes=scenes, first_plan=first_plan, full_plan=full_plan, intact=intact)


def test_with_no_config_a_reader_sees_the_leftovers_and_nothing_else(story):
    leftovers = {identity(body) for name in FIRST_MINUTE for body in story.scenes[name].orphans}
    copies = {identity(body) for name in FIRST_MINUTE for body in story.scenes[name].copies}
    assert set(story.first_plan) == leftovers | copies


@pytest.mark.parametrize("preset", OF_OWNERS)
def test_a_preset_takes_its_orphans_and_leaves_the_look_alikes(story, preset):
    orphans = {identity(body) for body in story.scenes[preset].orphans}
    survivors = {identity(body) for body in story.scenes[preset].survivors}
    assert orphans
    assert (orphans | survivors) & set(story.full_plan) == orphans
    assert (orphans | survivors) & story.intact == survivors

    unseen = "hold" if preset in ("helm", "applyset", "argocd", "flux") else "collect"
    for item in (story.full_plan[orphan] for orphan in orphans):
        assert item["policy"].startswith(preset)
        assert item["verdict"] == unseen


@pytest.mark.parametrize("preset", ["arc", "helm", "olm", "applyset", "argocd", "flux"])
def test_a_preset_holds_what_its_tool_did_not_write(story, preset):
    copies = {identity(body) for body in story.scenes[preset].copies}
    assert copies <= story.intact
    assert {story.full_plan[copy]["reason"] for copy in copies} == {"copied-marks"}
