"""Where the bearer token comes from: a file, or workload identity.

There is no default chain, which would fall back on the node's identity and its far wider rights.
"""

import logging
import os
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from azure.core.credentials import AccessToken
from azure.core.exceptions import ServiceRequestError, ServiceResponseError

from gcd.cloud.azure.errors import one_line
from gcd.ports.cloud import CloudError

LONGEST_TOKEN = 65536
RENEW_BEFORE = 300.0

_IDENTITY = ("AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE")


def token_source(token_file: str | None, audience: str) -> Callable[[], str]:
    """The result blocks, and raises only CloudError."""
    return _workload_identity(audience) if token_file is None else partial(_read, token_file)


def _read(path: str) -> str:
    """It is read for each call, as something else renews it."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            raise ValueError("it is not a file")
        with open(path, "rb") as file:
            data = file.read(LONGEST_TOKEN + 1)
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or error
        raise CloudError(f"no Azure credentials: tokenFile {path}: {why}", "denied") from None
    token = data.removeprefix(b"\xef\xbb\xbf").strip()
    if len(data) > LONGEST_TOKEN or not re.fullmatch(rb"[-\w.~+/]+=*", token):
        why = "must hold one bearer token and nothing else, in ASCII and within 64 KiB"
        raise CloudError(f"no Azure credentials: tokenFile {path} {why}", "denied")
    return token.decode()


def _workload_identity(audience: str) -> Callable[[], str]:
    if unset := [name for name in _IDENTITY if not os.environ.get(name)]:
        fix = "give gcd's Pod a workload identity, or set tokenFile"
        raise CloudError(f"no Azure credentials: {unset[0]} is not set; {fix}", "denied")
    from azure.identity import WorkloadIdentityCredential  # a token file needs none of its memory

    logging.getLogger("azure.identity").setLevel(logging.ERROR)  # it logs what it also raises
    try:
        identity = WorkloadIdentityCredential(connection_timeout=5, read_timeout=30, retry_total=0)
    except ValueError as error:
        raise CloudError(f"no Azure credentials: {one_line(error)}", "denied") from None

    held = AccessToken("", 0)  # the library's own cache misses if the authority has a port

    def token() -> str:
        nonlocal held
        try:
            if time.time() > held.expires_on - RENEW_BEFORE:
                held = identity.get_token(f"{audience}/.default")
            return held.token
        except Exception as error:
            # Entra's text ends in ids that differ with each call, and would be logged each time.
            why = one_line(error).partition(" Trace ID")[0]
            passing = ServiceRequestError | ServiceResponseError
            if isinstance(error, passing) or isinstance(error.__cause__, passing):
                raise CloudError(f"Microsoft Entra gave no answer: {why}", "unanswered") from None
            raise CloudError(f"no Azure credentials: workload identity: {why}", "denied") from None

    return token
