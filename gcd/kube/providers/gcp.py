"""The `gcp` provider, which kubectl dropped in 1.26: a cached token, or one from gcloud."""

import math
import os
import shlex

import msgspec

from gcd.core.model.objects import dig, parse_time
from gcd.kube import exec_plugin
from gcd.kube.commands import output_of
from gcd.kube.errors import failure
from gcd.kube.kubeconfig import Context
from gcd.kube.providers.token import Token


class GcpProvider:
    """A new token stays in memory, since gcloud keeps a cache of its own."""

    def __init__(self) -> None:
        self._token = Token()

    async def token(self, context: Context, *, rejected: bool) -> Token:
        settings = context.user.provider_settings
        cached = Token(settings.get("access-token", ""), _expiry(settings.get("expiry")))
        known = next((token for token in (self._token, cached) if token.usable), None)
        if known and not (rejected and "cmd-path" in settings):
            return known
        if "cmd-path" not in settings:
            raise failure(
                f"{context.origin}: the gcp provider has no valid access-token and no cmd-path;"
                " use gke-gcloud-auth-plugin"
            )
        self._token = await _from_command(settings)
        return self._token


async def _from_command(settings: dict[str, str]) -> Token:
    path = settings["cmd-path"]
    subject = f"token command {path}"
    try:
        arguments = settings.get("cmd-args")
        command = path.split() if arguments is None else [path, *shlex.split(arguments)]
        output = await output_of(command, os.environ, subject, exec_plugin.TIMEOUT)
    except (OSError, ValueError, TypeError) as error:
        raise failure(f"cannot run {subject}: {exec_plugin.why_not_started(error)}") from None
    try:
        answer = msgspec.json.decode(output)
    except (ValueError, RecursionError):
        raise failure(f"{subject} did not print JSON") from None

    def value(key: str, name: str) -> object:
        """At the setting's path, such as {.a.b}, or where gcloud's commands put it."""
        paths = (settings.get(key, "").strip("{.}").split("."), ["credential", name], [name])
        return next(filter(None, (dig(answer, *path) for path in paths)), None)

    if not isinstance(token := value("token-key", "access_token"), str):
        raise failure(f"{subject} printed no access token")
    return Token(token, _expiry(value("expiry-key", "token_expiry")))


def _expiry(value: object) -> float:
    return parse_time(str(value)) or math.inf
