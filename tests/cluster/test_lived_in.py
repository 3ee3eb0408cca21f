"""A cluster with live, lost and half-needed releases, under every preset at once.

helm, kubectl, the built-in collector and the workload controllers are real. The custom resources
have stand-in definitions and no controllers.
"""

import json

from gcd.policy.preset_files import preset_names
from gcd.sandbox import bodies
from gcd.sandbox.control_plane import CONTROLLERS
from tests.support.deploying import another_admin
from tests.support.fields import at, overlay
from tests.support.helm import Helm, charted_deployment, kubectl, pods_of, set_ready
from tests.support.scene import identity, listed

WORKLOAD_CONTROLLERS = (
    *("deployment", "replicaset", "statefulset", "endpoint", "endpointslice", "serviceaccount"),
    "clusterrole-aggregation",
)
CERTIFICATE = ("cert-manager.io/v1", "Certificate")
KUSTOMIZATION = ("kustomize.toolkit.fluxcd.io/v1", "Kustomization")
DATABASE = ("postgresql.cnpg.io/v1", "Cluster")


def web_app(name, namespace, certificate=None):
    """A typical chart, with the release's name on everything. Its Deployment comes first."""

    def resource(api_version, kind, **spec):
        return bodies.resource(api_version, kind, name, namespace, spec=spec)

    account = bodies.service_account(name, namespace)
    own = bodies.rule([""], ["configmaps", "secrets"], ["get"]) | {"resourceNames": [name]}
    role = bodies.role(name, namespace, rules=[own])
    pod = bodies.pod_spec(secrets=[name], config_maps=[name], serviceAccountName=name)
    pod = overlay(pod, at("containers[].env[]", {"name": "CACHE", "value": f"{name}-cache"}))
    cache = charted_deployment(f"{name}-cache", namespace, name) | {"kind": "StatefulSet"}
    cache["spec"]["serviceName"] = f"{name}-cache"
    scaled = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    return [
        charted_deployment(name, namespace, name, pod),
        *(cache, account, role, bodies.binding(name, role, account)),
        *(bodies.config_map(name, namespace), bodies.secret(name, namespace)),
        *(
            bodies.service(x, namespace, spec=at("selector.app", x))
            for x in (name, f"{name}-cache")
        ),
        resource("autoscaling/v2", "HorizontalPodAutoscaler", maxReplicas=3, scaleTargetRef=scaled),
        resource("policy/v1", "PodDisruptionBudget", selector={"matchLabels": {"app": name}}),
        resource(*CERTIFICATE, secretName=name),
        resource(
            "networking.k8s.io/v1",
            "Ingress",
            tls=[{"secretName": certificate or name}],
            defaultBackend={"service": {"name": name, "port": {"number": 443}}},
        ),
    ]


def operator(name, namespace):
    account = bodies.service_account(name, namespace)
    to_view = {f"{bodies.RBAC}/aggregate-to-view": "true"}
    rights = bodies.cluster_role(name, rules=[bodies.rule([""], ["pods"], ["get"])])
    pod = bodies.pod_spec(secrets=[f"{name}-tls"], serviceAccountName=name)
    hook = bodies.webhook(f"{name}.example.com", (name, namespace))
    injected = {"cert-manager.io/inject-ca-from-secret": f"{namespace}/{name}-tls"}
    return [
        charted_deployment(name, namespace, name, pod),
        *(account, rights, bodies.binding(name, rights, account)),
        bodies.cluster_role(f"{name}-view", labels=to_view),
        bodies.secret(f"{name}-tls", namespace),
        bodies.service(name, namespace, spec=at("selector.app", name)),
        bodies.webhook_configuration(name, hook, annotations=injected),
        bodies.webhook_configuration(name, hook, mutating=False),
    ]


class Cluster:
    """`garbage` must go once `owners` and the `lost` releases have, and the `needed` must stay."""

    def __init__(self, plane, helm):
        self._plane, self._api, self._helm = plane, plane.api, helm
        self.garbage, self.needed, self.owners, self.lost = [], [], [], []

    def live_releases(self):
        shop = self._helm.install("shop", "apps", *web_app("shop", "apps", "wildcard"))
        set_ready(self._api, shop[0])
        guard = self._helm.install("guard", "platform", *operator("guard", "platform"))
        self.needed += [*shop, *guard, *pods_of(self._api, shop[0])]

    def lost_releases(self):
        """Live objects need a part of two of them, and the third is still serving."""
        api = self._api
        certificates = [bodies.secret(name, "apps") for name in ("wildcard", "fallback")]
        self._lose("blog", "apps", web_app("blog", "apps"), certificates)
        argument = at("containers[].args[]", "--default-ssl-certificate=apps/fallback")
        proxy = bodies.deployment("ingress", "platform", overlay(bodies.pod_spec(), argument))

        metrics = bodies.cluster_role("old-metrics", labels={"aggregate-to": "monitoring"})
        self._lose("old", "platform", operator("old", "platform"), [metrics])
        rule = at("clusterRoleSelectors[].matchLabels.aggregate-to", "monitoring")
        monitoring = bodies.cluster_role("monitoring", aggregationRule=rule)
        bound = bodies.binding("monitoring", monitoring, "prometheus")
        self.needed += api.create_many([proxy, monitoring, bound])

        wiki = web_app("wiki", "apps")
        self._lose("wiki", "apps", [], wiki)
        set_ready(api, wiki[0])
        self.needed += pods_of(api, wiki[0])

    def other_tools(self):
        api = self._api
        flux = at("labels.kustomize.toolkit.fluxcd.io/name", "infra")
        flux["labels"]["kustomize.toolkit.fluxcd.io/namespace"] = "platform"
        for name, group in (("unused", self.garbage), ("superuser", self.needed)):
            secret = bodies.secret(name, "apps", **flux)
            group.append(api.create(secret, manager="kustomize-controller"))
        database = bodies.resource(*DATABASE, "db", "apps", **at("spec.superuserSecret.name", name))
        self.needed += api.create_many([database, bodies.secret("by-hand", "apps", **flux)])
        self.owners.append(api.create(bodies.resource(*KUSTOMIZATION, "infra", "platform")))

        for name, flags in (("by-client", ()), ("by-server", ("--server-side",))):
            member = bodies.config_map(name, "apps")
            flags = (*flags, f"--applyset={name}", "--prune", "--validate=false", "-f", "-")
            kubectl(self._plane, "apps", "apply", *flags, text=json.dumps(member))
            self.garbage.append(member)
            self.owners.append(bodies.secret(name, "apps"))

        service = api.create(bodies.service("dead", "platform"))
        hook = bodies.webhook("dead.example.com", ("dead", "platform"))
        link = {"kind": "Service", "name": "dead", "namespace": "platform"}
        labels = {f"gcd/owner-{key}": value for key, value in link.items()}
        self.garbage += api.create_many(
            [bodies.webhook_configuration("dead", hook), bodies.cluster_role("dead", labels=labels)]
        )
        self.owners.append(service)

    def _lose(self, release, namespace, garbage, needed):
        self._helm.install(release, namespace, *garbage, *needed)
        self.lost.append((release, namespace))
        self.garbage += garbage
        self.needed += needed


def test_every_preset_together_deletes_exactly_the_garbage(private_plane, offline_gcd, tmp_path):
    plane = private_plane(audit=True)
    api, helm = plane.api, Helm(plane, tmp_path)
    for api_version, kind in (CERTIFICATE, KUSTOMIZATION, DATABASE):
        api.install_crd(api_version.partition("/")[0], kind)
    api.create_many(map(bodies.namespace, ("apps", "platform")))
    controllers = (*CONTROLLERS, *WORKLOAD_CONTROLLERS)
    plane.start_controller_manager(garbage_collector=True, controllers=controllers)
    cluster = Cluster(plane, helm)
    cluster.live_releases()
    cluster.lost_releases()
    cluster.other_tools()

    user, offline_gcd.kubeconfig = another_admin(plane)
    policies = [{"preset": name, "mode": "enforce", "grace": "0s"} for name in preset_names()]
    daemon = offline_gcd.start({"policies": policies})
    for release in cluster.lost:
        helm.lose(*release)
    for owner in cluster.owners:
        api.delete(owner)
    api.wait_gone(*cluster.garbage)
    left = listed(offline_gcd.plan("--after-grace"))
    assert daemon.stop() == 0

    deletes = plane.audit.writes(user=user, verb="delete")
    assert {(each.resource, each.name) for each in deletes} == {
        tuple(api.path(body).split("/")[-2:]) for body in cluster.garbage
    }
    assert [identity(body) for body in cluster.needed if not api.exists(body)] == []
    assert {name: item["reason"] for (_, _, name), item in left.items()} == {
        "wildcard": "in-use",
        "old-metrics": "in-use",
        "fallback": "mentioned",
        "superuser": "mentioned",
        "by-hand": "copied-marks",
        "wiki": "still-serving",
        "wiki-cache": "still-serving",
    }
