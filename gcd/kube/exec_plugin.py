"""Running a kubeconfig's credential plugin.

kubernetes_asyncio's runner can't be stopped when a plugin hangs, and gives it no cluster details.
"""

import os
from datetime import datetime
from typing import Any

import msgspec

from gcd.kube.commands import output_of
from gcd.kube.errors import failure
from gcd.kube.kubeconfig import ClusterEntry, ExecEntry

TIMEOUT = 60.0  # long enough for a sign-in through a browser


class Issued(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _Answer(msgspec.Struct):
    status: Issued


async def run_plugin(plugin: ExecEntry, cluster: ClusterEntry, authority: bytes) -> Issued:
    subject = f"credential plugin {plugin.command}"
    environment = os.environ | {variable.name: variable.value for variable in plugin.env or ()}
    try:
        environment["KUBERNETES_EXEC_INFO"] = _exec_info(plugin, cluster, authority)
        command = [plugin.command, *(plugin.args or ())]
        output = await output_of(command, environment, subject, TIMEOUT)
    except (OSError, ValueError, TypeError) as error:
        hint = " ".join((plugin.install_hint or "").split())
        cause = why_not_started(error)
        raise failure(f"cannot run {subject}: {cause}{hint and '. '}{hint}") from None
    try:
        issued = msgspec.json.decode(output, type=_Answer).status
    except (ValueError, RecursionError) as error:
        raise failure(f"{subject} did not print an ExecCredential: {error}") from None
    if not issued.token and not (issued.client_certificate_data and issued.client_key_data):
        raise failure(f"{subject} gave neither a token nor a certificate with its key")
    return issued


def why_not_started(error: Exception) -> str:
    return (getattr(error, "strerror", None) or "its settings are not valid").lower()


def _exec_info(plugin: ExecEntry, cluster: ClusterEntry, authority: bytes) -> str:
    spec: dict[str, Any] = {"interactive": False}
    if plugin.provide_cluster_info:
        shown = msgspec.structs.replace(
            cluster, certificate_authority="", certificate_authority_data=authority, extensions=[]
        )
        spec["cluster"] = msgspec.to_builtins(shown)
        for extension in cluster.extensions:
            if extension.get("name") == "client.authentication.k8s.io/exec":
                spec["cluster"]["config"] = extension.get("extension")
    info = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    return msgspec.json.encode(info).decode()
