"""Objects as other cleaners and their users leave them, each with what gcd must do about it."""

from collections import defaultdict

from gcd.sandbox import bodies

LONG_AGO = "2020-01-01T00:00:00Z"
FAR_OFF = "2099-01-01T00:00:00Z"
HOME = "apps"
COLLECTED, UNLISTED = "collected", "not in the plan"
KYVERNO, TWIN = "cleanup.kyverno.io/ttl", "k8s-ttl-controller.twin.sh"
FLUX = {"kustomize.toolkit.fluxcd.io/name": "apps"}
KEEP = {"gcd/keep": "true"}
GROUPS = {
    "Workflow": "argoproj.io",
    "PipelineRun": "tekton.dev",
    "TaskRun": "tekton.dev",
    "Certificate": "cert-manager.io",
    "VaultAuth": "secrets.hashicorp.com",
}


class Cases:
    """Creates objects, and files each with its fate under the name of the test that checks it."""

    def __init__(self, api):
        self.api = api
        self.expected = defaultdict(list)
        self.topic = ""

    def about(self, topic):
        self.topic = topic

    def add(self, fate, body, status=None):
        """A fate is COLLECTED, UNLISTED, or the reason for which `plan` says that it stays."""
        made = self.api.create(body)
        if status:
            self.api.patch_status(made, status)
        self.expected[self.topic].append((made, fate))
        return made


def config_map(name, **extra):
    return bodies.config_map(name, HOME, **extra)


def custom(kind, name, **extra):
    return bodies.resource(f"{GROUPS[kind]}/v1", kind, name, HOME, **extra)


def controlled_by(owner):
    return {"owners": [bodies.owner_reference(owner, controller=True)]}


def mounting(name, namespace=HOME, **volumes):
    return bodies.pod(name, namespace, spec=bodies.pod_spec(**volumes))


def cron_job(name, template, namespace=HOME):
    job = {"spec": bodies.job(name, namespace, template)["spec"]}
    spec = {"schedule": "0 3 * * *", "jobTemplate": job}
    return bodies.resource("batch/v1", "CronJob", name, namespace, spec=spec)


def replica_set(name, template=None, **extra):
    body = bodies.deployment(name, HOME, template, spec={"replicas": 0}, **extra)
    return body | {"kind": "ReplicaSet"}


def stateful_set(name, **spec):
    template = {"metadata": {"name": "data"}, "spec": bodies.pvc("data", HOME)["spec"]}
    body = bodies.deployment(name, HOME, spec={"volumeClaimTemplates": [template], **spec})
    return body | {"kind": "StatefulSet"}


def conditions(*names, status="True", at=LONG_AGO):
    return [{"type": name, "status": status, "lastTransitionTime": at} for name in names]


def completed(at=LONG_AGO):
    ends = conditions("SuccessCriteriaMet", "Complete", at=at)
    return {"startTime": LONG_AGO, "completionTime": at, "conditions": ends}


def exited(phase="Succeeded", at=LONG_AGO):
    state = {"terminated": {"exitCode": int(phase == "Failed"), "finishedAt": at}}
    container = {"name": "main", "image": "pause", "imageID": "", "ready": False, "restartCount": 0}
    return {"phase": phase, "containerStatuses": [container | {"state": state}]}


def with_keys(marks, field, more):
    return marks | {field: marks.get(field, {}) | more}


def guarded(cases, build, status=None, **marks):
    """Garbage that is opted out, controlled, or managed by GitOps. `build` takes a name's stem."""
    boss = cases.api.create(config_map(f"{cases.topic}-boss"))
    cases.add("opted-out", build("kept", **with_keys(marks, "labels", KEEP)), status)
    cases.add("live-controller", build("controlled", **controlled_by(boss), **marks), status)
    cases.add("managed-by-gitops", build("synced", **with_keys(marks, "labels", FLUX)), status)


def ttl_marks(cases, field, key, values, due):
    """One tool's values with their fates, and what each TTL preset takes and keeps."""
    tool, marks = cases.topic, {field: {key: due}}
    for n, (value, fate) in enumerate(values.items()):
        cases.add(fate, config_map(f"{tool}-{n}", **{field: {key: value}}))
    owner = cases.api.create(config_map(f"{tool}-owner"))
    cases.add(COLLECTED, config_map(f"{tool}-owned", owners=[owner], **marks))
    cases.add(COLLECTED, bodies.pvc(f"{tool}-claim", HOME, **marks))
    cases.add(COLLECTED, custom("VaultAuth", f"{tool}-custom", **marks))
    cases.add(COLLECTED, bodies.namespace(tool, **marks))
    cases.api.create(bodies.config_map("contents", tool))
    role = bodies.cluster_role(f"{tool}-role", **marks)
    cases.add(UNLISTED if tool == "kube-janitor" else COLLECTED, role)
    cases.api.create(mounting(tool, config_maps=[f"{tool}-mounted"], claims=[f"{tool}-mounted"]))
    cases.add("in-use", config_map(f"{tool}-mounted", **marks))
    cases.add("in-use", bodies.pvc(f"{tool}-mounted", HOME, **marks))
    cases.add("protected", bodies.config_map(tool, "kube-system", **marks))
    guarded(cases, lambda stem, **extra: config_map(f"{tool}-{stem}", **extra), **marks)
    if field == "labels":
        cases.add(UNLISTED, bodies.resource("v1", "Endpoints", tool, HOME, **marks))


def gcd_ttl(cases):
    values = {"1s": COLLECTED, "7d": "not-due", "never": UNLISTED, "0": "malformed-expiry"}
    ttl_marks(cases, "labels", "gcd/ttl", values, "1s")
    cases.add(COLLECTED, config_map("annotated", annotations={"gcd/ttl": "1s"}))
    cases.add(COLLECTED, config_map("dated", labels={"gcd/expires": "2020-01-01"}))
    cases.add(COLLECTED, config_map("timed", annotations={"gcd/expires": LONG_AGO}))
    both = {"labels": {"gcd/ttl": "1s"}, "annotations": {"gcd/ttl": "7d"}}
    cases.add("malformed-expiry", config_map("disputed", **both))


def kube_janitor(cases):
    values = {"1s": COLLECTED, "2w": "not-due", "0s": UNLISTED, "Forever": UNLISTED}
    ttl_marks(cases, "annotations", "janitor/ttl", values | {"0m1s": "malformed-expiry"}, "1s")
    for n, time in enumerate((LONG_AGO, "2020-01-01T09:26", "2020-01-01")):
        marks = {"janitor/expires": time, "janitor/ttl": "forever"}
        cases.add(COLLECTED, config_map(f"expires-{n}", annotations=marks))
    cases.add(UNLISTED, config_map("janitor-label", labels={"janitor/ttl": "1s"}))
    revision = {"annotations": {"janitor/ttl": "1s"}, "revision": 1, "data": {}}
    cases.add(UNLISTED, bodies.resource("apps/v1", "ControllerRevision", "one", HOME, **revision))


def kyverno_ttl(cases):
    due = dict.fromkeys(("0s", "1sec", "2020-01-01", "2020-01-01T092614Z"), COLLECTED)
    values = due | {"2days": "not-due", "1.5d": "malformed-expiry", "1M": "malformed-expiry"}
    ttl_marks(cases, "labels", KYVERNO, values, "1s")
    for policy, fate in (("Orphan", "asks-to-orphan"), ("Foreground", COLLECTED)):
        wish = {"cleanup.kyverno.io/propagation-policy": policy}
        cases.add(fate, config_map(policy.lower(), labels={KYVERNO: "1s"}, annotations=wish))


def ttl_controller(cases):
    values = {"0s": COLLECTED, "0d0h1s": COLLECTED, "1w2d": "not-due", "1y": "malformed-expiry"}
    ttl_marks(cases, "annotations", f"{TWIN}/ttl", values, "1s")
    marks = {f"{TWIN}/ttl": "7d", f"{TWIN}/refreshed-at": LONG_AGO}
    cases.add(COLLECTED, config_map("refreshed-before-its-creation", annotations=marks))


def finished_jobs(cases):
    def job(name, **extra):
        return bodies.job(name, HOME, **extra)

    failed = {"startTime": LONG_AGO, "conditions": conditions("FailureTarget", "Failed")}
    cases.add(COLLECTED, job("complete"), completed())
    cases.add(COLLECTED, job("failed"), failed)
    cases.add("not-due", job("recent"), completed(FAR_OFF))
    cases.add(UNLISTED, job("retrying"), {"startTime": LONG_AGO, "failed": 2, "active": 1})
    cases.add(UNLISTED, job("self-cleaning", spec={"ttlSecondsAfterFinished": 0}), completed())
    nightly = cases.api.create(cron_job("nightly", bodies.pod_spec()))
    cases.add("live-controller", job("nightly-1", **controlled_by(nightly)), completed())
    guarded(cases, job, completed())

    done, strategy = {"phase": "Error", "finishedAt": LONG_AGO}, {"secondsAfterFailure": 0}
    cases.add(COLLECTED, custom("Workflow", "errored"), done)
    cases.add(UNLISTED, custom("Workflow", "own-ttl", spec={"ttlStrategy": strategy}), done)
    stored = {"storedWorkflowTemplateSpec": {"ttlStrategy": strategy}}
    cases.add(UNLISTED, custom("Workflow", "template-ttl"), done | stored)
    for key, value in (("completed", "false"), ("workflow-archiving-status", "Pending")):
        labels = {f"workflows.argoproj.io/{key}": value}
        cases.add(UNLISTED, custom("Workflow", key, labels=labels), done)

    ended = {"conditions": conditions("Succeeded", status="False")}
    for kind in ("PipelineRun", "TaskRun"):
        cases.add(COLLECTED, custom(kind, "ended"), ended)
        running = {"conditions": conditions("Succeeded", status="Unknown")}
        cases.add(UNLISTED, custom(kind, "running"), running)
        for key in ("ttlSecondsAfterFinished", "successfulHistoryLimit", "failedHistoryLimit"):
            pruned = {f"pruner.tekton.dev/{key}": "-1"}
            cases.add(UNLISTED, custom(kind, key.lower(), annotations=pruned), ended)
    cases.add(UNLISTED, custom("TaskRun", "step", labels={"tekton.dev/pipelineRun": "ci"}), ended)


def finished_pods(cases):
    def pod(name, **extra):
        return bodies.pod(name, HOME, **extra)

    cases.add(COLLECTED, pod("succeeded"), exited())
    cases.add(COLLECTED, pod("evicted"), exited("Failed") | {"reason": "Evicted"})
    cases.add("not-due", pod("recent"), exited(at=FAR_OFF))
    cases.add(UNLISTED, pod("running"), {"phase": "Running"})
    job = cases.api.create(bodies.job("batch", HOME))
    cases.add(UNLISTED, pod("of-a-job", **controlled_by(job)), exited())
    cases.add(UNLISTED, pod("uncounted", finalizers=["batch.kubernetes.io/job-tracking"]), exited())
    mirror = {"annotations": {"kubernetes.io/config.mirror": "1"}, "spec": {"nodeName": "node"}}
    cases.add(UNLISTED, pod("mirror", **mirror), exited())
    cases.add(UNLISTED, pod("chart-test", annotations={"helm.sh/hook": "test"}), exited())
    guarded(cases, pod, exited())


def hashed_config(cases):
    cases.add(COLLECTED, config_map("old-7b2m9hk4tc"))
    cases.add(COLLECTED, bodies.secret("old-7b2m9hk4tc", HOME))
    for name in ("plain", "build-2468245678", "short-7b2m9hk4t", "vowel-7b2m9hk4ta"):
        cases.add(UNLISTED, config_map(name))
    cases.api.create(mounting("web", config_maps=["now-7b2m9hk4tc"]))
    cases.api.create(replica_set("web-before", bodies.pod_spec(secrets=["rollback-7b2m9hk4tc"])))
    cases.add(UNLISTED, config_map("now-7b2m9hk4tc"))
    cases.add(UNLISTED, bodies.secret("rollback-7b2m9hk4tc", HOME))
    dashboard = config_map("dashboard-7b2m9hk4tc", labels={"grafana_dashboard": "1"})
    cases.add("read-through-api", dashboard)
    guarded(cases, lambda stem, **extra: config_map(f"{stem}-7b2m9hk4tc", **extra))


def statefulset_claims(cases):
    cases.api.create(stateful_set("db", replicas=2))
    cases.api.create(stateful_set("paused", replicas=0))
    cases.api.create(stateful_set("moving", replicas=1, ordinals={"start": 3}))
    cases.api.create(mounting("rescue", claims=["data-db-3"]))
    for name in ("data-db-2", "data-deleted-0", "data-moving-4"):
        cases.add(COLLECTED, bodies.pvc(name, HOME))
    in_use = ("data-db-1", "data-db-3", "data-paused-5", "data-moving-0", "data-moving-3")
    for name in (*in_use, "uploads", "cache-1", "db-backup-2024"):
        cases.add(UNLISTED, bodies.pvc(name, HOME))
    guarded(cases, lambda stem, **extra: bodies.pvc(f"data-{stem}-0", HOME, **extra))


def dangling_bindings(cases):
    role = cases.api.create(bodies.cluster_role("viewer"))
    gone = bodies.service_account("gone", HOME)
    here = cases.api.create(bodies.service_account("here", HOME))

    def binding(name, *others, namespace=HOME, **extra):
        body = bodies.binding(name, role, gone, namespace, **extra)
        return body | {"subjects": [*body["subjects"], *others]}

    cases.add(COLLECTED, binding("dangling"))
    cases.add(COLLECTED, binding("dangling", namespace=None))
    cases.add(UNLISTED, bodies.binding("bound", role, here))
    cases.add(UNLISTED, binding("one-is-left", {"kind": "ServiceAccount", "name": "here"}))
    cases.add(UNLISTED, binding("and-a-user", {"kind": "User", "name": "someone"}))
    cases.add(UNLISTED, binding("system:on-demand", namespace=None))
    cases.add(UNLISTED, binding("addon", labels={"addonmanager.kubernetes.io/mode": "Reconcile"}))
    cases.add(UNLISTED, binding("awaits-subjects") | {"subjects": []})
    guarded(cases, binding)


def cert_manager(cases):
    def issued(name, annotations=(), **extra):
        marks = {"cert-manager.io/certificate-name": "deleted", **dict(annotations)}
        return bodies.secret(name, HOME, annotations=marks, **extra)

    cases.add(COLLECTED, issued("old-tls"))
    cases.api.create(custom("Certificate", "another", spec={"secretName": "renamed-tls"}))
    cases.add(UNLISTED, issued("renamed-tls"))
    spec = {"tls": [{"secretName": "served-tls"}], "rules": [{"host": "example.com"}]}
    cases.api.create(bodies.resource("networking.k8s.io/v1", "Ingress", "web", HOME, spec=spec))
    cases.add(UNLISTED, issued("served-tls"))
    cases.add(UNLISTED, issued("mirror-tls", {"reflector.v1.k8s.emberstack.com/reflects": "a/b"}))
    labels = {"controller.cert-manager.io/fao": "true"}
    cases.add(UNLISTED, bodies.secret("next-key", HOME, labels=labels))
    guarded(cases, lambda stem, **extra: issued(f"{stem}-tls", **extra))


PRESETS = {
    build.__name__.replace("_", "-"): build
    for build in (
        *(gcd_ttl, kube_janitor, kyverno_ttl, ttl_controller, finished_jobs, finished_pods),
        *(hashed_config, statefulset_claims, dangling_bindings, cert_manager),
    )
}
