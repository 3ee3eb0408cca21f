"""Delivering to one receiver. Its URL is a secret, so no error or log holds it."""

from collections.abc import Awaitable, Callable
from functools import partial

import aiohttp
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_random_exponential

from gcd.core.model.objects import Body
from gcd.policy.notification import Notification
from gcd.telemetry import apprise_service
from gcd.telemetry.errors import NotifyError
from gcd.telemetry.messages import Sender, slack_bodies, texts, webhook_bodies
from gcd.telemetry.notices import Notice
from gcd.telemetry.receiver_urls import url_of

TIMEOUT = aiohttp.ClientTimeout(total=5)


async def deliver(receiver: Notification, notice: Notice, sender: Sender) -> None:
    """Send each of the notice's messages, or raise NotifyError at the first that fails."""
    url = url_of(receiver)
    if receiver.format == "apprise":
        service = await apprise_service.load(url)
        for text in texts(notice, sender, service.limit):
            await _retried(partial(service.send, text, urgent=not notice.deleted))
        return
    render = slack_bodies if receiver.format == "slack" else webhook_bodies
    async with aiohttp.ClientSession(timeout=TIMEOUT, trust_env=True) as session:
        for body in render(notice, sender):
            await _retried(partial(_post, session, url, body))


async def _retried(send: Callable[[], Awaitable[None]]) -> None:
    async for attempt in AsyncRetrying(
        retry=retry_if_exception(lambda e: isinstance(e, NotifyError) and e.transient),
        stop=stop_after_attempt(3),
        wait=wait_random_exponential(multiplier=1, min=0.5, max=2),
        reraise=True,
    ):
        with attempt:
            await send()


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
