"""What other cleaners' users reported, as objects. Each function is named for what happened."""

from gcd.sandbox import bodies
from tests.support.cleaners import (
    COLLECTED,
    FAR_OFF,
    FLUX,
    HOME,
    KYVERNO,
    TWIN,
    UNLISTED,
    completed,
    config_map,
    controlled_by,
    cron_job,
    custom,
    replica_set,
)

# The namespaces in which the imported rules apply, and a warning.
IMPORTED, WARNED = "imported", "warned"
JANITOR_RULES = """\
rules:
  - {id: workloads, resources: [deployments, cronjobs], jmespath: metadata.name, ttl: forever}
  - id: unused-claims
    resources: [persistentvolumeclaims]
    jmespath: _context.pvc_is_not_mounted && _context.pvc_is_not_referenced
    ttl: 1s
  - {id: settings, resources: [configmaps], jmespath: data.needed, ttl: 0s}
  - {id: the-rest, resources: ["*"], jmespath: metadata.labels.temporary, ttl: 1s}
"""
TEMPORARY = {"labels": {"temporary": "yes"}}


def a_claim_that_only_a_cron_job_named_counted_as_unreferenced(cases):
    """hjacobs/kube-janitor#65"""
    cases.add(UNLISTED, cron_job("backup", bodies.pod_spec(claims=["backups"]), IMPORTED))
    cases.add("in-use", bodies.pvc("backups", IMPORTED))
    cases.add(COLLECTED, bodies.pvc("forgotten", IMPORTED))


def a_claim_that_only_a_deployment_named_counted_as_unreferenced(cases):
    """hjacobs/kube-janitor#71"""
    template, paused = bodies.pod_spec(claims=["uploads"]), {"replicas": 0}
    cases.add(UNLISTED, bodies.deployment("shop", IMPORTED, template, spec=paused, **TEMPORARY))
    cases.add("in-use", bodies.pvc("uploads", IMPORTED))


def a_replica_set_expired_by_the_annotation_of_its_deployment(cases):
    """hjacobs/kube-janitor#9. The older ReplicaSet has the TTL that its Deployment once had."""
    parent = bodies.deployment("blog", HOME, annotations={"janitor/ttl": "1w"})
    owned = controlled_by(cases.add("not-due", parent))
    cases.add("live-controller", replica_set("blog-1", annotations={"janitor/ttl": "1s"}, **owned))


def a_redeploy_did_not_restart_the_clock(cases):
    """TwiN/k8s-ttl-controller#96"""
    marks = {f"{TWIN}/ttl": "1s", f"{TWIN}/refreshed-at": FAR_OFF}
    cases.add("not-due", config_map("redeployed", annotations=marks))


def nobody_was_warned_before_an_expiry(cases):
    """TwiN/k8s-ttl-controller#79"""
    cases.add("warned", bodies.config_map("demo", WARNED, annotations={f"{TWIN}/ttl": "1s"}))


def a_namespace_with_a_ttl_never_expired(cases):
    """kyverno/kyverno#9053"""
    cases.add(COLLECTED, bodies.namespace("preview", labels={KYVERNO: "1s"}))
    cases.api.create(bodies.deployment("web", "preview"))


def kyvernos_key_was_written_as_an_annotation(cases):
    """kyverno/kyverno#10443"""
    cases.add(UNLISTED, bodies.namespace("annotated", annotations={KYVERNO: "1s"}))


def _with_init_container(name, **container):
    first = [{"name": "first", "image": "pause", **container}]
    return bodies.pod(name, HOME, spec={"initContainers": first})


def a_secret_that_only_an_init_container_used_was_called_unused(cases):
    """yonahd/kor#63"""
    secret = cases.add(UNLISTED, bodies.secret("init-7b2m9hk4tc", HOME))
    source = {"secretKeyRef": {"name": secret["metadata"]["name"], "key": "key"}}
    cases.api.create(_with_init_container("migrate", env=[{"name": "KEY", "valueFrom": source}]))


def a_config_map_that_only_an_init_container_used_was_called_unused(cases):
    """yonahd/kor#385"""
    cases.add(UNLISTED, config_map("init-7b2m9hk4tc"))
    sources = [{"configMapRef": {"name": "init-7b2m9hk4tc"}}]
    cases.api.create(_with_init_container("prepare", envFrom=sources))


def a_config_map_that_a_cron_jobs_env_needed_was_deleted(cases):
    """micnncim/kubectl-reap#123"""
    cases.add(UNLISTED, config_map("cron-7b2m9hk4tc"))
    source = {"configMapKeyRef": {"name": "cron-7b2m9hk4tc", "key": "key"}}
    container = {"name": "main", "image": "pause", "env": [{"name": "KEY", "valueFrom": source}]}
    cases.api.create(cron_job("report", bodies.pod_spec(containers=[container])))


def an_account_that_was_used_through_vault_was_called_unused(cases):
    """gianlucam76/k8s-cleaner#80"""
    labels = {"may-go": "yes"}
    cases.add(UNLISTED, bodies.service_account("vault-reader", HOME, labels=labels))
    spec = {"kubernetes": {"serviceAccount": "vault-reader"}}
    cases.api.create(custom("VaultAuth", "reader", spec=spec))
    cases.add(COLLECTED, bodies.service_account("forgotten", HOME, labels=labels))


def a_removed_job_left_its_application_out_of_sync(cases):
    """argoproj/argo-cd#8586"""
    tracked = {"argocd.argoproj.io/tracking-id": f"shop:batch/Job:{HOME}/seed"}
    cases.add("managed-by-gitops", bodies.job("seed", HOME, annotations=tracked), completed())


def a_removed_job_ran_again_without_end(cases):
    """airbytehq/airbyte#15202"""
    job = bodies.job("bootloader", HOME, labels=FLUX, annotations={"janitor/ttl": "1s"})
    cases.add("managed-by-gitops", job, completed())


def a_removed_hook_left_argo_cd_waiting(cases):
    """bitnami/charts#8270"""
    for tool, key in (("argo", "argocd.argoproj.io/hook"), ("helm", "helm.sh/hook")):
        cases.add(UNLISTED, bodies.job(f"{tool}-hook", HOME, annotations={key: "x"}), completed())


def first_rule(cases):
    """No report: a rule for every kind must leave what the rules before it shield."""
    cases.add(UNLISTED, bodies.config_map("needed", IMPORTED, data={"needed": "1"}, **TEMPORARY))
    cases.add(UNLISTED, bodies.config_map("unmatched", IMPORTED))
    cases.add(COLLECTED, bodies.config_map("scratch", IMPORTED, **TEMPORARY))
    marks = {"janitor/ttl": "1w"}
    cases.add("not-due", bodies.config_map("own-ttl", IMPORTED, annotations=marks, **TEMPORARY))


REPORTS = {
    build.__name__: build
    for build in (
        a_claim_that_only_a_cron_job_named_counted_as_unreferenced,
        a_claim_that_only_a_deployment_named_counted_as_unreferenced,
        a_replica_set_expired_by_the_annotation_of_its_deployment,
        a_redeploy_did_not_restart_the_clock,
        nobody_was_warned_before_an_expiry,
        a_namespace_with_a_ttl_never_expired,
        kyvernos_key_was_written_as_an_annotation,
        a_secret_that_only_an_init_container_used_was_called_unused,
        a_config_map_that_only_an_init_container_used_was_called_unused,
        a_config_map_that_a_cron_jobs_env_needed_was_deleted,
        an_account_that_was_used_through_vault_was_called_unused,
        a_removed_job_left_its_application_out_of_sync,
        a_removed_job_ran_again_without_end,
        a_removed_hook_left_argo_cd_waiting,
    )
}
