"""Reading the journal inside gcd's Pod. RBAC on pods/exec decides who may."""

from contextlib import suppress
from dataclasses import dataclass

import msgspec

from gcd.cli.errors import CommandError
from gcd.core.model import keys
from gcd.core.model.home import CONFIG_MAPS, Home
from gcd.core.model.objects import Body, Object, dig, has_condition
from gcd.core.model.text import printable
from gcd.inspect.installed.homes import CHART_SUFFIX, OWN, nearest_homes, too_many
from gcd.inspect.installed.reading import read_installation
from gcd.journal.queries import Answer, Query
from gcd.kube.cluster import KubeCluster
from gcd.kube.exec import POD, execute
from gcd.ports.cluster import ClusterError, NotFoundError

_RELEASE = "app.kubernetes.io/instance"


@dataclass(frozen=True)
class GcdPod:
    namespace: str
    name: str
    container: str


class NoPodError(CommandError):
    """No Pod of gcd's was seen, so its journal may be elsewhere."""


class UntrustedPodError(CommandError):
    """A Pod was found where any tenant might have put it, and what it answers would be created."""

    def __init__(self, pod: GcdPod) -> None:
        super().__init__(
            f"Pod {pod.namespace}/{pod.name} has gcd's label, but is not in {keys.USUAL_NAMESPACE}"
        )
        self.namespace = pod.namespace


async def find_pod(
    cluster: KubeCluster, namespace: str | None, instance: str | None, restoring: bool
) -> GcdPod:
    """Anyone who can make a Pod can give it gcd's label, so only a named namespace is trusted."""
    place = namespace or keys.USUAL_NAMESPACE
    try:
        return await _running_pod(cluster, place, instance)
    except NoPodError as error:
        missing = error
    if not namespace and cluster.namespace not in (place, "default"):
        with suppress(NoPodError):
            return _vetted(await _running_pod(cluster, cluster.namespace, instance), restoring)
    near = [namespace] if namespace else [place, cluster.namespace, ""]
    homes = await nearest_homes(cluster, near, instance)
    if len(homes) > 1:
        raise NoPodError(too_many(homes))
    if not homes:
        raise missing
    if homes[0].namespace != place:
        try:
            pod = await _running_pod(cluster, homes[0].namespace, homes[0].name)
            return _vetted(pod, restoring)
        except NoPodError as error:
            missing = error
    found = await read_installation(cluster, homes[0], (await cluster.clock())())
    if found.helm_release:  # so no journal on this machine is that gcd's
        raise CommandError(
            f"the gcd in {found.home} has its journal in its Pod, but {missing}\n"
            "to read a copy, or one in S3, give --journal FILE or --journal s3://BUCKET/PREFIX"
        )
    host = found.bulletin and found.bulletin.identity.partition("_")[0]
    raise NoPodError(
        f"{missing}\nthe gcd in {found.home} may run outside the cluster: run this command on "
        f"its host{f', {host},' if host else ''} with its config as -c"
    )


async def named_pod(cluster: KubeCluster, namespace: str | None, name: str) -> GcdPod:
    return _entry_of(await cluster.get(POD, namespace or keys.USUAL_NAMESPACE, name, full=True))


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
        if query.purpose == "policy" and "can't read the query" in cause:
            cause = "its gcd is too old to restore by policy; upgrade it, or restore by --owner"
        raise CommandError(f"in Pod {pod.namespace}/{pod.name}: {cause}")
    try:
        return msgspec.json.decode(finished.stdout, type=Answer)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        raise CommandError(
            f"the answer of Pod {pod.namespace}/{pod.name} is cut short, or in a format that "
            "this gcd doesn't know; use the Pod's version of gcd"
        ) from None


def _vetted(pod: GcdPod, restoring: bool) -> GcdPod:
    if restoring:
        raise UntrustedPodError(pod)
    return pod


async def _running_pod(cluster: KubeCluster, namespace: str, instance: str | None) -> GcdPod:
    try:
        page = await cluster.list_page(POD, namespace, selector=OWN, full=True)
    except ClusterError as error:
        if error.status != 403:
            raise
        raise NoPodError(f"{error}; it takes list on pods in {namespace}") from None
    pods = [pod for pod in page.items if dig(pod.body, "status", "phase") == "Running"]
    if pods and instance:
        pods = await _of_instance(cluster, Home(namespace, instance), pods)
    if not pods:
        whose = f" and belongs to the instance {instance}" if instance else ""
        raise NoPodError(
            f"no running Pod in {namespace} has the label {OWN}{whose}; "
            "give --gcd-namespace if gcd is elsewhere"
        )
    if len(set(map(_release_of, pods))) > 1:
        names = ", ".join(sorted(pod.metadata.name for pod in pods))
        raise CommandError(f"{namespace} has several installations; give --gcd-pod, one of {names}")
    # Replicas share one journal, so the healthiest will do.
    pods.sort(
        key=lambda p: (bool(p.metadata.deletion_timestamp), not has_condition(p.body, "Ready"))
    )
    return _entry_of(pods[0])


async def _of_instance(cluster: KubeCluster, home: Home, pods: list[Object]) -> list[Object]:
    """Those of the Pods that belong to this instance.

    The chart's ConfigMap has the instance's name, and the same release as its Pods.
    """
    try:
        chart = await cluster.get(CONFIG_MAPS, home.namespace, home.name + CHART_SUFFIX)
    except NotFoundError:
        return [pod for pod in pods if _release_of(pod) is None]
    return [pod for pod in pods if _release_of(pod) == _release_of(chart)]


def _release_of(found: Object) -> str | None:
    return (found.metadata.labels or {}).get(_RELEASE)


def _entry_of(pod: Object) -> GcdPod:
    def is_gcd(container: Body) -> tuple[bool, bool]:
        variables = {variable["name"] for variable in container.get("env") or ()}
        return "GCD_CONFIG" in variables, container["name"] == "gcd"

    container = max(dig(pod.body, "spec", "containers"), key=is_gcd)
    return GcdPod(pod.metadata.namespace, pod.metadata.name, container["name"])
