"""Chat, mail and paging services through apprise, which is imported only when one is configured."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from importlib import import_module
from typing import TypeVar

from gcd.telemetry.errors import NotifyError

T = TypeVar("T")

THREAD = "gcd-apprise"
LONGEST_CALL = 30.0
# A call can't be cancelled, so those that hang pile up.
MOST_THREADS = 64
LONGEST_TEXT = 16_000

_threads = threading.BoundedSemaphore(MOST_THREADS)


def require_library() -> None:
    try:
        import_module("apprise")
    except ImportError:
        raise NotifyError("format apprise needs an extra: pip install 'kube-gcd[notify]'") from None
    logging.getLogger("apprise").disabled = True  # it quotes parts of URLs


class Service:
    """What one URL names. Making one blocks, as it loads apprise's plugins."""

    def __init__(self, url: str) -> None:
        require_library()
        from apprise import Apprise, AppriseAsset, NotifyFormat

        asset = AppriseAsset(app_id="gcd", app_desc="gcd", http_redirects=False)
        try:
            plugin = Apprise.instantiate(url, asset)
        except Exception:  # a plugin's parser may raise anything, and quote the URL
            plugin = None
        if plugin is None:
            raise NotifyError(
                "apprise refuses its URL: the service is unknown, a part is missing or malformed,"
                " or the service needs another Python package"
            )
        self._plugin = plugin
        # Escaping text as HTML or Markdown makes it longer.
        as_it_is = plugin.resolve_format(NotifyFormat.TEXT) == NotifyFormat.TEXT
        self.limit: int = min(LONGEST_TEXT, plugin.body_maxlen // (1 if as_it_is else 2))

    async def send(self, text: str, *, urgent: bool) -> None:
        from apprise import NotifyFormat, NotifyType, OverflowMode

        if self._plugin.body_max_line_count:
            text = text.replace("\n", " ")  # it would drop the later lines
        # Not Apprise.notify: that uses a pool of threads, which Python waits for at its exit.
        sent = await _in_a_thread(
            lambda: self._plugin.notify(
                body=text,
                body_format=NotifyFormat.TEXT,
                notify_type=NotifyType.WARNING if urgent else NotifyType.INFO,
                overflow=OverflowMode.SPLIT,
            )
        )
        if not sent:
            raise NotifyError(
                "its service refused the message, or can't be reached", transient=True
            )


async def load(url: str) -> Service:
    return await _in_a_thread(lambda: Service(url))


async def _in_a_thread(call: Callable[[], T]) -> T:
    """Like asyncio.to_thread, but a call that hangs doesn't keep the process from exiting."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(call())
        except NotifyError as error:
            outcome.set_exception(error)
        except Exception as error:
            outcome.set_exception(NotifyError(f"apprise failed ({type(error).__name__})"))
        finally:
            _threads.release()

    try:
        async with asyncio.timeout(LONGEST_CALL):
            while not _threads.acquire(blocking=False):
                await asyncio.sleep(0.05)
            threading.Thread(target=work, name=THREAD, daemon=True).start()
            return await asyncio.wrap_future(outcome)
    except TimeoutError:
        raise NotifyError(f"no answer within {LONGEST_CALL:g}s") from None
