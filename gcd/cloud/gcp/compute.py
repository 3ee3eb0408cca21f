"""Calls to Compute Engine's REST API, signed by google-auth."""

import asyncio
import codecs
import re
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import google.auth
import msgspec
import requests
from google.auth import exceptions
from google.auth.transport.requests import AuthorizedSession
from google.oauth2.credentials import Credentials

from gcd import __version__
from gcd.cloud.endpoints import safe_origin
from gcd.cloud.gcp import errors
from gcd.cloud.threads import off_loop
from gcd.core.model.objects import Body
from gcd.policy.volumes import Volumes
from gcd.ports.cloud import CloudError

ENDPOINT = "https://compute.googleapis.com"
SCOPE = "https://www.googleapis.com/auth/compute"
TIMEOUTS = (5, 30)  # to connect, and to read
OPERATION_TIMEOUT = 60.0
FIRST_POLL, LONGEST_POLL = 0.1, 4.0
LONGEST_TOKEN = 16384


class Compute:
    """Paths are below the project. Nothing is retried, and no link in an answer is followed."""

    def __init__(self, settings: Volumes) -> None:
        self.project = f"projects/{settings.project}"
        safe_origin(endpoint := (settings.endpoint or ENDPOINT).rstrip("/"))
        self._root = f"{endpoint}/compute/v1/{self.project}"
        self._token_file = settings.token_file
        self._session: Any = None

    async def get(
        self, action: str, path: str, kind: str, query: Mapping[str, str] | None = None
    ) -> Body:
        return await self._call(action, "GET", path, kind, path, params=query)

    async def write(
        self,
        action: str,
        method: str,
        path: str,
        body: Body | None = None,
        *,
        target: str,
        enough: Callable[[], Awaitable[object]] | None = None,
    ) -> None:
        """Start an operation, and follow it to its end, or until what it has done is `enough`."""
        operation = await self._call(action, method, path, "operation", target, json=body)
        scope = "/".join(path.split("/")[: 1 if path.startswith("global/") else 2])
        with reading(action):
            own = f"{scope}/operations/{operation['name']}"
        deadline, delay, why = time.monotonic() + OPERATION_TIMEOUT, FIRST_POLL, ""
        while operation.get("status") != "DONE":
            if time.monotonic() > deadline:
                message = f"{action} has not ended after {OPERATION_TIMEOUT:.0f}s{why}"
                raise CloudError(message, "unanswered")
            await asyncio.sleep(delay)
            delay = min(LONGEST_POLL, delay * 2)
            try:
                operation = await self.get("compute.operations.get", own, "operation")
                if operation.get("status") != "DONE" and enough and await enough():
                    return
            except CloudError as error:
                # The write is under way, whatever stops gcd from seeing its end.
                why = f": {error}"
                if error.cause not in ("throttled", "unanswered"):
                    raise CloudError(f"{action} can't be followed{why}", "unanswered") from None
        with reading(action):
            if failure := errors.failure(action, f"{self.project}/{target}", operation):
                raise failure

    async def _call(
        self, action: str, method: str, path: str, kind: str, target: str, **options: Any
    ) -> Body:
        def call() -> Body:
            with _explaining(action):
                response = self._connect().request(
                    method,
                    f"{self._root}/{path}",
                    timeout=TIMEOUTS,
                    allow_redirects=False,
                    **options,
                )
            try:
                answer = msgspec.json.decode(response.content, type=dict[str, Any])
            except (ValueError, RecursionError):
                answer = {}
            with reading(action):
                if (status := response.status_code) >= 400:
                    raise errors.refusal(action, f"{self.project}/{target}", status, answer)
            if answer.get("kind") != f"compute#{kind}":  # else `{}` would pass for an empty list
                message = f"{action} got an answer that is not Compute Engine's"
                raise CloudError(message, "unanswered")
            return answer

        try:
            return await off_loop(call)
        except CloudError as error:
            if error.cause == "denied":
                self._session = None  # a new one looks for credentials again
            raise

    def _connect(self) -> Any:
        session = self._session
        if self._token_file:  # read for each call, as whatever writes it rotates it
            credentials = Credentials(_token_in(self._token_file))
            session = session or _session(credentials, max_refresh_attempts=0)
            session.credentials = credentials
        elif session is None:
            session = _session(google.auth.default(scopes=[SCOPE])[0])
        self._session = session
        return session


def _session(credentials: Any, **options: Any) -> Any:
    session = AuthorizedSession(credentials, **options)
    session.headers["User-Agent"] = f"gcd/{__version__}"
    session.auth = lambda request: request  # or a password in ~/.netrc would replace the token
    return session


def _token_in(path: str) -> str:
    try:
        with open(path, "rb") as file:
            token = file.read(LONGEST_TOKEN + 1).removeprefix(codecs.BOM_UTF8).strip()
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or error
        raise CloudError(f"tokenFile {path} can't be read: {why}", "denied") from None
    # An HTTP library would quote a bad header, token and all, in its error.
    if not re.fullmatch(rb"[!-~]{1,%d}" % LONGEST_TOKEN, token):
        raise CloudError(f"tokenFile {path} must hold one token, and nothing else", "denied")
    return token.decode()


@contextmanager
def reading(action: str) -> Iterator[None]:
    """Make a CloudError of an answer that lacks a field, or has one of the wrong type."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        message = f"{action} got an answer that can't be read: {errors.line(repr(error))}"
        raise CloudError(message, "unanswered") from None


@contextmanager
def _explaining(action: str) -> Iterator[None]:
    try:
        yield
    except CloudError:
        raise
    except exceptions.DefaultCredentialsError as error:
        fix = "give gcd a workload identity, GOOGLE_APPLICATION_CREDENTIALS or a tokenFile"
        message = (
            f"no Google credentials: {fix} ({errors.line(error.args[0] if error.args else '')})"
        )
        raise CloudError(message, "denied") from None
    except (requests.RequestException, exceptions.TransportError) as error:
        raise CloudError(f"{action} got no answer: {errors.line(error)}", "unanswered") from None
    except Exception as error:  # each sort of credentials fails in ways of its own
        raise CloudError(f"{action} can't be called: {errors.line(error)}", "denied") from None
