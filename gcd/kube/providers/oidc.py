"""The `oidc` provider: an id-token, which a refresh token renews."""

import asyncio
import logging
import math
from base64 import urlsafe_b64decode
from time import monotonic, time

import msgspec

from gcd.kube.errors import failure
from gcd.kube.kubeconfig import Context
from gcd.kube.providers.issuer import refresh
from gcd.kube.providers.saving import NotSavedError, save_settings
from gcd.kube.providers.token import Token

# A token this new is not refreshed for a 401, as another would fare no better.
NEW_FOR = 30.0

_log = logging.getLogger(__name__)


class _Claims(msgspec.Struct):
    exp: float = math.inf
    iat: float | None = None


class OidcProvider:
    def __init__(self) -> None:
        self._stored: dict[str, str] | None = None  # as the kubeconfig had them when last read
        self._settings: dict[str, str] = {}  # with any tokens that could not be saved
        self._token = Token()
        self._refreshed_at = -math.inf

    async def token(self, context: Context, *, rejected: bool) -> Token:
        """`context` has just been read, since kubectl may have used up the refresh token."""
        if (stored := context.user.provider_settings) != self._stored:
            text = stored.get("id-token", "")
            token = Token(text, _claims(text, context).exp) if text else Token()
            if text != self._token.text:
                self._token, rejected = token, False
            self._stored, self._settings = stored, dict(stored)
        can_refresh = bool(self._settings.get("refresh-token"))
        suspect = rejected and can_refresh and monotonic() > self._refreshed_at + NEW_FOR
        if suspect or not self._token.usable:
            if not can_refresh:
                raise failure(f"{context.origin}: No valid id-token, and no refresh-token")
            await self._refresh(context)
        return self._token

    async def _refresh(self, context: Context) -> None:
        issued = await refresh(self._settings, context.origin)
        # The old refresh token may be void by now, so a new one is kept whatever else is wrong.
        if issued.refresh_token:
            self._settings["refresh-token"] = issued.refresh_token
        try:
            if not issued.id_token:
                raise failure(
                    f"{context.origin}: the issuer's answer has no id_token; sign in again with"
                    " the scope openid"
                )
            claims = _claims(issued.id_token, context)
            self._settings["id-token"] = issued.id_token
        finally:
            await self._save(context)
        # Its lifetime counts from now, so that a wrong clock here doesn't refresh in a loop.
        expires = claims.exp if claims.iat is None else time() + claims.exp - claims.iat
        self._token, self._refreshed_at = Token(issued.id_token, expires), monotonic()

    async def _save(self, context: Context) -> None:
        stored = self._stored or {}
        changes = {key: value for key, value in self._settings.items() if stored.get(key) != value}
        try:
            if changes:
                await asyncio.to_thread(save_settings, context, changes)
        except NotSavedError as error:
            _log.warning("the new tokens are not saved in %s: %s", context.user_file, error)


def _claims(token: str, context: Context) -> _Claims:
    """Read a JWT. The API server checks its signature."""
    try:
        _, payload, _ = token.split(".")
        return msgspec.json.decode(urlsafe_b64decode(payload + "=="), type=_Claims, strict=False)
    except (ValueError, RecursionError):
        raise failure(f"{context.origin}: the id-token is not a JWT") from None
