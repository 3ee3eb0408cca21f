"""Reading the journal inside gcd's Pod. RBAC on pods/exec decides who may."""

from dataclasses import dataclass

import msgspec

from gcd.cli.errors import CommandError
from gcd.core.model import keys
from gcd.core.model.keys import APP_NAME
from gcd.core.model.objects import Body, Object, dig, has_condition
from gcd.core.model.text import printable
from gcd.journal.queries import Answer, Query
from gcd.kube.cluster import KubeCluster
from gcd.kube.exec import POD, execute
from gcd.ports.cluster import ClusterError

SELECTOR = f"{APP_NAME}=gcd"
_RELEASE = "app.kubernetes.io/instance"


@dataclass(frozen=True)
class GcdPod:
    namespace: str
    name: str
    container: str


async def find_pod(
    cluster: KubeCluster, namespace: str | None, name: str | None, restoring: bool
) -> GcdPod:
    """Anyone who can make a Pod can give it gcd's label, so only a named namespace is trusted."""
    place = namespace or keys.USUAL_NAMESPACE
    if name:
        return _entry_of(await cluster.get(POD, place, name, full=True))
    try:
        return await _running_pod(cluster, place)
    except (CommandError, ClusterError) as error:
        if namespace or cluster.namespace in (keys.USUAL_NAMESPACE, "default"):
            raise
        try:
            pod = await _running_pod(cluster, cluster.namespace)
        except (CommandError, ClusterError):
            raise error from None
    # A context often points at a tenant's namespace, and what the Pod answers would be created.
    if restoring:
        raise CommandError(
            f"Pod {pod.namespace}/{pod.name} has gcd's label, but is not in "
            f"{keys.USUAL_NAMESPACE}; if you trust it to say what to create, "
            f"give --gcd-namespace {pod.namespace}"
        )
    return pod


async def ask_pod(cluster: KubeCluster, pod: GcdPod, query: Query) -> Answer:
    command = ["gcd", "answer", msgspec.json.encode(query).decode()]
    try:
        finished = await execute(cluster, pod.namespace, pod.name, pod.container, command)
    except ClusterError as error:
        hint = f"; it takes get and create on pods/exec in {pod.namespace}"
        raise CommandError(f"{error}{hint if error.status == 403 else ''}") from None
    if finished.error:
        lines = [line.removeprefix("gcd: ") for line in finished.stderr.splitlines()[-10:]]
        cause = printable(" ".join(lines) or finished.error)
        raise CommandError(f"in Pod {pod.namespace}/{pod.name}: {cause}")
    try:
        return msgspec.json.decode(finished.stdout, type=Answer)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        raise CommandError(
            f"the answer of Pod {pod.namespace}/{pod.name} is cut short, or in a format that "
            "this gcd doesn't know; use the Pod's version of gcd"
        ) from None


async def _running_pod(cluster: KubeCluster, namespace: str) -> GcdPod:
    page = await cluster.list_page(POD, namespace, selector=SELECTOR, full=True)
    pods = [pod for pod in page.items if dig(pod.body, "status", "phase") == "Running"]
    if not pods:
        raise CommandError(
            f"no running Pod in {namespace} has the label {SELECTOR}; "
            "give --gcd-namespace if gcd is elsewhere"
        )
    if len({(pod.metadata.labels or {}).get(_RELEASE) for pod in pods}) > 1:
        names = ", ".join(sorted(pod.metadata.name for pod in pods))
        raise CommandError(f"{namespace} has several installations; give --gcd-pod, one of {names}")
    # Replicas share one journal, so the healthiest will do.
    pods.sort(
        key=lambda p: (bool(p.metadata.deletion_timestamp), not has_condition(p.body, "Ready"))
    )
    return _entry_of(pods[0])


def _entry_of(pod: Object) -> GcdPod:
    def is_gcd(container: Body) -> tuple[bool, bool]:
        variables = {variable["name"] for variable in container.get("env") or ()}
        return "GCD_CONFIG" in variables, container["name"] == "gcd"

    container = max(dig(pod.body, "spec", "containers"), key=is_gcd)
    return GcdPod(pod.metadata.namespace, pod.metadata.name, container["name"])
