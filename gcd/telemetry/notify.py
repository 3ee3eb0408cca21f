"""Webhook and Slack messages. A receiver's URL is a secret, so no message or log holds it."""

import asyncio
import html
import time
from collections.abc import Callable
from pathlib import Path

import aiohttp
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_random_exponential

from gcd.core.model.objects import Body, format_time
from gcd.core.model.text import printable
from gcd.policy.schema import Config, Notification
from gcd.telemetry.notices import Notice, Outbox

FORMAT = 1
TIMEOUT = aiohttp.ClientTimeout(total=5)
LONGEST_URL = 8192

_TOPICS = ("cascade", "breaker-tripped")


class NotifyError(Exception):
    def __init__(self, message: str, *, transient: bool = False) -> None:
        super().__init__(message)
        self.transient = transient


class Notifier:
    def __init__(
        self,
        config: Callable[[], Config],
        cluster_name: Callable[[], str],
        problem: Callable[[str, str | None], None],
    ) -> None:
        self.outbox = Outbox(self._send, burst=10, interval=10.0, capacity=15)
        self._config = config
        self._cluster_name = cluster_name
        self._problem = problem

    def announce(self, notice: Notice) -> None:
        if notice.topic in _TOPICS and self._config().notify:
            self.outbox.put(notice)

    async def _send(self, notice: Notice) -> str:
        receivers = self._config().notify
        async with aiohttp.ClientSession(timeout=TIMEOUT, trust_env=True) as session:
            errors = await asyncio.gather(*(self._deliver(session, r, notice) for r in receivers))
        failures = [f"notify[{number}]: {error}" for number, error in enumerate(errors) if error]
        self._problem("notify", "; ".join(failures) or None)
        return "failed" if failures else "sent"

    async def _deliver(
        self, session: aiohttp.ClientSession, receiver: Notification, notice: Notice
    ) -> str:
        """Return why it failed, or nothing."""
        render = slack_message if receiver.format == "slack" else webhook_message
        body = render(notice, self._cluster_name(), self._config().instance.name)
        retrying = AsyncRetrying(
            retry=retry_if_exception(lambda e: isinstance(e, NotifyError) and e.transient),
            stop=stop_after_attempt(3),
            wait=wait_random_exponential(multiplier=1, min=0.5, max=2),
            reraise=True,
        )
        try:
            await retrying(_post, session, url_of(receiver), body)
        except NotifyError as error:
            return str(error)
        return ""


def url_of(receiver: Notification) -> str:
    """A file is read for each message, so that a rotated URL needs no reload."""
    if receiver.url_file is None:
        return receiver.url or ""
    try:
        with Path(receiver.url_file).open(errors="replace") as file:
            url = file.read(LONGEST_URL).strip()
    except OSError as error:
        # The path is left out, in case the URL itself was put there.
        raise NotifyError(f"can't read its urlFile: {error.strerror}") from None
    if not url.startswith(("http://", "https://")) or len(url.split()) > 1:
        raise NotifyError("its urlFile must hold one http or https URL")
    return url


async def _post(session: aiohttp.ClientSession, url: str, body: Body) -> None:
    try:
        async with session.post(url, json=body, allow_redirects=False) as response:
            status = response.status
    except ValueError:
        raise NotifyError("its URL is malformed, or its certificate was refused") from None
    except TimeoutError:
        raise NotifyError(f"no answer within {TIMEOUT.total:g}s", transient=True) from None
    except (aiohttp.ClientError, OSError) as error:
        raise NotifyError(f"it can't be reached ({type(error).__name__})", transient=True) from None
    if status >= 300:
        raise NotifyError(f"it answered {status}", transient=status == 429 or status >= 500)


def webhook_message(notice: Notice, cluster: str, instance: str) -> Body:
    owner = notice.subject
    return {
        "version": FORMAT,
        "event": notice.topic,
        "time": format_time(time.time()),
        "cluster": cluster,
        "instance": instance,
        "policies": list(notice.policies),
        "owner": owner
        and dict(zip(("kind", "namespace", "name", "selector"), owner.parts, strict=True)),
        "cascades": notice.cascades,
        "deleted": notice.deleted,
        "finished": notice.finished,
        "traceId": notice.trace_id,
        "message": printable(notice.text),
    }


def slack_message(notice: Notice, cluster: str, instance: str) -> Body:
    text = printable(f"{instance} in {cluster}: {notice.text}")
    if notice.trace_id:
        text += f" (trace {notice.trace_id})"
    # Slack makes mentions and links of <...>, and the rest of its markup is turned off.
    return {
        "text": html.escape(text, quote=False),
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
    }
