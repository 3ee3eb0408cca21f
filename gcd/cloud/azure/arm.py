"""Calls to Azure Resource Manager, through azure-core: one attempt each, and to one host alone."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

import msgspec
from azure.core import PipelineClient
from azure.core.exceptions import AzureError
from azure.core.pipeline.policies import RequestIdPolicy, UserAgentPolicy
from azure.core.rest import HttpRequest

from gcd import __version__
from gcd.cloud.azure import errors
from gcd.cloud.azure.credentials import token_source
from gcd.cloud.endpoints import origin_of, safe_origin
from gcd.cloud.threads import off_loop
from gcd.core.model.objects import Body
from gcd.ports.cloud import CloudError

PUBLIC_CLOUD = "https://management.azure.com"
LONGEST_QUIET = 600.0  # of a Retry-After
PAGE_WAITS = 30.0  # for a Retry-After to pass, as a failed page fails its whole list
FIRST_POLL = 0.1


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    body: Any  # None unless it is JSON

    @property
    def retry_after(self) -> float:
        text = self.headers.get("Retry-After", "")
        return min(float(text), LONGEST_QUIET) if text.isdecimal() else 0.0


class Arm:
    """Each coroutine raises only CloudError. Its `action` is the right that the call needs."""

    def __init__(self, endpoint: str | None, token_file: str | None) -> None:
        """Blocks."""
        self._endpoint = (endpoint or PUBLIC_CLOUD).rstrip("/")
        self._origin = origin = safe_origin(self._endpoint)
        self._root = f"{origin[0]}://{urlsplit(self._endpoint).netloc}"
        self._token = token_source(token_file, self._root)
        self._quiet_until: dict[str, float] = {}  # by action
        # The default policies would repeat a DELETE, and follow redirects.
        policies = [RequestIdPolicy(), UserAgentPolicy(user_agent=f"gcd/{__version__}")]
        self._client: PipelineClient[Any, Any] = PipelineClient(
            self._endpoint, policies=policies, connection_timeout=5, read_timeout=30
        )

    def url(self, resource_id: str, version: str) -> str:
        return f"{self._endpoint}{quote(resource_id)}?api-version={version}"

    async def call(self, action: str, method: str, url: str, body: Body | None = None) -> Answer:
        if self._quiet_for(action) > 0:
            raise errors.throttled(action)
        request = HttpRequest(
            method, self._at_home(action, url), headers={"Accept": "application/json"}, json=body
        )
        answer = await off_loop(lambda: self._send(action, request))
        if answer.status == 429:
            self._quiet_until[action] = time.monotonic() + answer.retry_after
        if answer.status not in (200, 201, 202, 204):
            raise errors.refusal(action, answer.status, answer.body)
        return answer

    async def page(self, action: str, url: str) -> tuple[list[Any], str]:
        """One page of a list, and the address of the next."""
        if 0 < (quiet := self._quiet_for(action)) <= PAGE_WAITS:
            await asyncio.sleep(quiet)
            self._quiet_until.pop(action, None)
        try:
            body = (await self.call(action, "GET", url)).body
        except CloudError as error:
            # A list that is not found says nothing of what is in it.
            raise (
                CloudError(str(error), "rejected") if error.cause == "missing" else error
            ) from None
        if not isinstance(body, dict) or not isinstance(body.get("value"), list):
            raise errors.not_azures(action)
        link = body.get("nextLink") or ""
        if not isinstance(link, str) or link == url:
            raise errors.not_azures(action)
        if link:
            self._at_home(action, link)
        return body["value"], link

    async def finished(self, action: str, answer: Answer, patience: float) -> bool:
        """Follow a write's operation. False if its end is not seen; raises if it has failed."""
        operation = answer.headers.get("Azure-AsyncOperation")
        link = operation or (answer.headers.get("Location") if answer.status == 202 else None)
        if not link:
            return answer.status != 202
        deadline, pause = time.monotonic() + patience, FIRST_POLL
        while time.monotonic() + (wait := max(pause, answer.retry_after)) < deadline:
            await asyncio.sleep(wait)
            pause *= 2
            try:
                answer = await self.call(f"the operation of {action}", "GET", link)
            except CloudError as error:
                # The write was accepted, and no trouble in watching it says that it has failed.
                if error.cause in ("throttled", "unanswered") and origin_of(link) == self._origin:
                    continue
                return False
            status = answer.body.get("status") if isinstance(answer.body, dict) else None
            if status in ("Failed", "Canceled"):
                raise errors.refusal(action, 200, answer.body)
            if status == "Succeeded" if operation else answer.status != 202:
                return True
        return False

    def _quiet_for(self, action: str) -> float:
        return self._quiet_until.get(action, 0.0) - time.monotonic()

    def _at_home(self, action: str, url: str) -> str:
        """Refuse a link to any other host, and rebuild the rest so that no parser reads one in."""
        if origin_of(url) != self._origin:
            message = f"{action} got a link away from {self._root}, which gcd does not follow"
            raise CloudError(message, "rejected")
        parts = urlsplit(url)
        return f"{self._root}/{parts.path.lstrip('/')}?{parts.query}"

    def _send(self, action: str, request: HttpRequest) -> Answer:
        request.headers["Authorization"] = f"Bearer {self._token()}"
        try:
            response = self._client.send_request(request)
            content = response.content
        except (AzureError, OSError, ValueError) as error:
            message = f"{action} got no answer: {errors.one_line(error)}"
            raise CloudError(message, "unanswered") from None
        body = None
        with suppress(ValueError, RecursionError):
            body = msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf"))
        if body is None and content.strip() and response.status_code < 300:
            raise errors.not_azures(action)  # such as a proxy's page
        return Answer(response.status_code, response.headers, body)
