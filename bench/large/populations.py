"""What a made-up cluster holds, as a list of `Series`."""

import base64

from bench.large import definitions, workloads
from bench.large.series import FIRST_TEAM, TEAM, Series, controlled_by
from bench.rig import objects
from bench.rig.objects import noise
from gcd.policy.preset_files import preset_names
from gcd.sandbox import bodies

NAMESPACE = f"team-{TEAM}"
RELEASE = f"shop-{TEAM}"
EXPLAINED = f"ConfigMap/{NAMESPACE}/web-{TEAM}-config"  # Pods use it, and a preset covers it
ORPHAN = f"ConfigMap/team-{FIRST_TEAM + 1}/uninstalled"  # its Helm release is gone
WAVE_OWNER = "tenant-of-the-wave"
WAVE_PER_TEAM = 5

_ONCE = range(1)
_PODS = {"web": 5, "api": 5, "worker": 4}  # and one of a Job
_CUSTOM_SERIES, _CUSTOM_PER_TEAM = 100, 4


def every_preset():
    return [{"preset": name} for name in preset_names()]


def large(teams, crds):
    """Each team has a Namespace, 15 Pods and 50 other objects."""
    everyone, kinds = range(teams), definitions.made_up(crds)
    return [
        *(Series(definitions.established(k), _ONCE) for k in (*definitions.WELL_KNOWN, *kinds)),
        *(Series(body, everyone, "helm") for body in _installed()),
        *(Series(body, everyone) for body in _generated()),
        *_custom_resources(teams, kinds),
        *_leftovers(teams),
    ]


def families(owners):
    """Tenants of nine small ConfigMaps each, in one namespace."""
    tenant = Series(objects.owner(f"tenant-{TEAM}"), range(owners))
    dependents = (objects.dependent("ConfigMap", f"part-{TEAM}-{n}", tenant.body) for n in range(9))
    return [tenant, *(Series(body, range(owners)) for body in dependents)]


def wave(teams):
    """One Tenant, whose ConfigMaps grow in number with the cluster."""
    tenant = Series(objects.owner(WAVE_OWNER), _ONCE)
    names = (f"part-{TEAM}-{n}" for n in range(WAVE_PER_TEAM))
    return [
        Series(bodies.namespace(objects.NAMESPACE), _ONCE),
        tenant,
        *(Series(objects.dependent("ConfigMap", n, tenant.body), range(teams)) for n in names),
    ]


def _helm(release=RELEASE):
    return {
        "labels": {"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": release},
        "annotations": {
            "meta.helm.sh/release-name": release,
            "meta.helm.sh/release-namespace": NAMESPACE,
        },
    }


def _settings(lines):
    return {"app.yaml": "".join(f"option{n}: {noise(32)}\n" for n in range(lines))}


def _service(app):
    spec = {"clusterIP": "None", "selector": {"app.kubernetes.io/name": app}}
    return bodies.service(app, NAMESPACE, 8080, spec=spec, **_helm())


def _deployment(role):
    app = f"{role}-{TEAM}"
    return workloads.controller("Deployment", app, NAMESPACE, app, _PODS[role], **_helm())


def _installed():
    """One Helm release of three apps, with the Secrets in which Helm keeps its last revisions."""
    for role in _PODS:
        app = f"{role}-{TEAM}"
        yield _deployment(role)
        yield _service(app)
        yield bodies.service_account(app, NAMESPACE, **_helm())
        yield bodies.config_map(f"{app}-config", NAMESPACE, data=_settings(50), **_helm())
        yield bodies.secret(
            f"{app}-credentials", NAMESPACE, data={"password": noise(64)}, **_helm()
        )
    for version, status in enumerate(("superseded", "superseded", "deployed"), 1):
        yield bodies.secret(
            f"sh.helm.release.v1.{RELEASE}.v{version}",
            NAMESPACE,
            labels={"owner": "helm", "name": RELEASE, "status": status, "version": str(version)},
            type="helm.sh/release.v1",
            data={"release": base64.b64encode(noise(16_000).encode()).decode()},
        )
    rules = [bodies.rule([""], [noun], ["get", "list", "watch"]) for noun in ("pods", "services")]
    account = bodies.service_account(f"worker-{TEAM}", NAMESPACE)
    for role in (
        bodies.role(RELEASE, NAMESPACE, rules=rules, **_helm()),
        bodies.cluster_role(RELEASE, rules=rules, **_helm()),
    ):
        yield role
        yield bodies.binding(RELEASE, role, account, **_helm())
    host, backend = f"{RELEASE}.example.com", {"name": f"web-{TEAM}", "port": {"number": 8080}}
    paths = [{"path": "/", "pathType": "Prefix", "backend": {"service": backend}}]
    routes = {
        "tls": [{"hosts": [host], "secretName": f"{RELEASE}-tls"}],
        "rules": [{"host": host, "http": {"paths": paths}}],
    }
    yield bodies.resource(
        "networking.k8s.io/v1", "Ingress", RELEASE, NAMESPACE, spec=routes, **_helm()
    )
    wanted = {"secretName": f"{RELEASE}-tls", "dnsNames": [host]}
    yield _custom(definitions.CERTIFICATE, RELEASE, spec=wanted, **_helm())
    yield bodies.pvc(RELEASE, NAMESPACE, f"pvc-{TEAM}", status={"phase": "Bound"}, **_helm())


def _generated():
    """What controllers make around that release."""
    yield bodies.namespace(NAMESPACE, spec={"finalizers": ["kubernetes"]})
    yield bodies.service_account("default", NAMESPACE)
    yield bodies.config_map("kube-root-ca.crt", NAMESPACE, data={"ca.crt": noise(1100)})
    images = [{"names": [f"registry.example.com/{n}@{noise(64)}"]} for n in range(30)]
    yield bodies.resource("v1", "Node", f"node-{TEAM}", status={"images": images})
    for role, replicas in _PODS.items():
        yield from _running(role, replicas)
    jobs = [workloads.finished_job(f"report-{n}", NAMESPACE, f"worker-{TEAM}") for n in range(2)]
    yield from jobs
    pod = workloads.pod("report-1-pod", NAMESPACE, f"worker-{TEAM}", controlled_by(jobs[1]))
    yield pod | {"status": pod["status"] | {"phase": "Succeeded"}}
    yield bodies.secret(
        f"{RELEASE}-tls",
        NAMESPACE,
        annotations={"cert-manager.io/certificate-name": RELEASE},
        type="kubernetes.io/tls",
        data={"tls.crt": noise(4800), "tls.key": noise(2200)},
    )
    claim = {"claimRef": {"namespace": NAMESPACE, "name": RELEASE}}
    yield bodies.pv(f"pvc-{TEAM}", spec=claim, status={"phase": "Bound"})
    managed = [{"kind": "Service", "name": f"part-{n}", "status": "Synced"} for n in range(40)]
    yield _custom(definitions.APPLICATION, RELEASE, status={"resources": managed})


def _running(role, replicas):
    app, owners = f"{role}-{TEAM}", controlled_by(_deployment(role))
    sets = [
        workloads.controller("ReplicaSet", f"{app}-{n}", NAMESPACE, app, count, owners=owners)
        for n, count in enumerate((0, 0, replicas))
    ]
    yield from sets
    names, owners = [f"{app}-2-{n}" for n in range(replicas)], controlled_by(sets[-1])
    for name in names:
        yield workloads.pod(name, NAMESPACE, app, owners, nodeName=f"node-{TEAM}")
    pods = ({"kind": "Pod", "name": name, "namespace": NAMESPACE} for name in names)
    yield bodies.resource(
        "discovery.k8s.io/v1",
        "EndpointSlice",
        app,
        NAMESPACE,
        labels={"kubernetes.io/service-name": app},
        owners=controlled_by(_service(app)),
        addressType="IPv4",
        endpoints=[{"addresses": ["127.78.0.1"], "targetRef": pod} for pod in pods],
    )


def _custom(kind, name, **fields):
    return bodies.resource(kind.api_version, kind.name, name, NAMESPACE, **fields)


def _custom_resources(teams, kinds):
    """They fill a third of the made-up kinds. The others are empty, as most CRDs are."""
    spec = {f"option{n}": f"value-{n}-of-{TEAM}" for n in range(30)}
    spec |= {"credentialsSecretRef": {"name": f"api-{TEAM}-credentials"}}
    step = _CUSTOM_SERIES // _CUSTOM_PER_TEAM
    for n in range(_CUSTOM_SERIES):
        body = _custom(kinds[n % len(kinds)], f"thing-{n}", spec=spec, status={"phase": "Ready"})
        yield Series(body, range(n % step, teams, step), "operator")


def _leftovers(teams):
    """One ConfigMap for each team: one in ten is unused, one is orphaned, and eight have a TTL."""
    sorts = [
        ("settings-5f7b9c2k4d", {}),
        ("uninstalled", _helm(f"old-{TEAM}")),
        *[("dashboard", {"annotations": {"gcd/ttl": "90d"}})] * 8,
    ]
    for first, (name, metadata) in enumerate(sorts):
        body = bodies.config_map(name, NAMESPACE, data=_settings(200), **metadata)
        yield Series(body, range(first, teams, len(sorts)), "helm")
