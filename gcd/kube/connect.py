"""Opening a cluster from a kubeconfig or, failing that, from inside a Pod."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from gcd.kube.cluster import KubeCluster
from gcd.kube.credentials import Credentials
from gcd.kube.errors import failure
from gcd.kube.kubeconfig import default_file, find_files, load_context
from gcd.kube.sources import Acting, ActingSource, KubeconfigSource, ServiceAccountSource
from gcd.kube.transport import Transport

SERVICE_ACCOUNT_DIR = "/var/run/secrets/kubernetes.io/serviceaccount"


@asynccontextmanager
async def connect(
    kubeconfig: str | None = None, context: str | None = None, acting: Acting | None = None
) -> AsyncIterator[KubeCluster]:
    """Read the credentials, or raise ClusterError. The server hears nothing until the first call.

    The first of these is used: `kubeconfig`, $KUBECONFIG, ~/.kube/config, the service account.
    """
    files = find_files(kubeconfig)
    chosen = load_context(files, context) if files else None
    if not chosen and context:
        raise failure(f"no context {context!r}: kubeconfig {default_file()} does not exist")
    if not chosen and not os.environ.get("KUBERNETES_SERVICE_HOST"):
        raise failure(
            f"kubeconfig {default_file()} does not exist, and this is not a Pod;"
            " pass --kubeconfig or set KUBECONFIG"
        )

    account = Path(os.environ.get("GCD_SERVICE_ACCOUNT_DIR") or SERVICE_ACCOUNT_DIR)
    source = KubeconfigSource(chosen) if chosen else ServiceAccountSource(account)
    grants = ActingSource(source, acting) if acting else source
    transport = Transport(source.endpoint, Credentials(grants, await grants.load(rejected=False)))
    try:
        yield KubeCluster(
            transport,
            name=(chosen.cluster_name if chosen else source.endpoint.url.host) or "",
            namespace=_pod_namespace(account) or (chosen.namespace if chosen else "") or "default",
        )
    finally:
        await transport.close()


def _pod_namespace(account: Path) -> str:
    try:
        return (account / "namespace").read_text().strip()
    except (OSError, ValueError):
        return ""
