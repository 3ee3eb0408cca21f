"""Calls to the cloud: paced, traced, and retried where that is safe."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from gcd.core.model import keys
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Operation, Verdict
from gcd.engine.limiter import RateLimiter
from gcd.engine.runtime import Runtime
from gcd.ports.cloud import CloudError
from gcd.ports.retry import backoff

T = TypeVar("T")

READ_ATTEMPTS = {"throttled": 5, "unanswered": 2}


class Calls:
    def __init__(self, runtime: Runtime, per_second: float) -> None:
        self.limiter = RateLimiter(per_second, runtime.now)
        self.list_began = 0.0  # when the last list's first page was asked for, once it had its turn
        self._runtime = runtime
        self._throttled = 0  # calls in a row
        self._quiet_until = 0.0

    async def turn(self) -> None:
        if (quiet := self._quiet_until - self._runtime.now()) > 0:
            await asyncio.sleep(quiet)
        await self.limiter.acquire()

    async def send(self, name: str, call: Callable[[], Awaitable[T]]) -> T:
        """One attempt, at once: the caller has waited its turn."""
        try:
            with self._runtime.observer.step(f"cloud {name}", {"gcd.cloud.call": name}):
                answer = await call()
        except CloudError as error:
            if error.cause == "throttled":
                self._throttled += 1
                pause = backoff(self._throttled, self._runtime.random, first=0.5, longest=30)
                self._quiet_until = self._runtime.now() + pause
            raise
        self._throttled = 0
        return answer

    async def pages(
        self, name: str, fetch: Callable[[str], Awaitable[tuple[list[T], str]]]
    ) -> list[T]:
        """Every page, or an error."""
        items: list[T] = []
        token = ""

        async def next_page() -> tuple[list[T], str]:
            if not token:
                self.list_began = self._runtime.now()
            return await fetch(token)

        while True:
            page, token = await self.read(name, next_page)
            items += page
            if not token:
                return items

    async def read(self, name: str, call: Callable[[], Awaitable[T]], *, paced: bool = True) -> T:
        """Unless it is `paced`, its first attempt counts against the limit but doesn't wait."""

        def error_of(state: RetryCallState) -> CloudError:
            error = state.outcome.exception() if state.outcome else None
            assert isinstance(error, CloudError)
            return error

        async def attempt() -> T:
            nonlocal paced
            if paced:
                await self.turn()
            else:
                paced = True
                self.limiter.charge()
            return await self.send(name, call)

        retrying = AsyncRetrying(
            retry=retry_if_exception(lambda error: isinstance(error, CloudError)),
            stop=lambda state: state.attempt_number >= READ_ATTEMPTS.get(error_of(state).cause, 1),
            before_sleep=lambda state: self._runtime.observer.retrying(
                name, state.attempt_number, str(error_of(state))
            ),
            reraise=True,
        )
        return await retrying(attempt)


def rank(verdict: Verdict) -> int:
    """A write's place in line. Tags that protect come first, and a bound disk's first tags last."""
    if verdict.action is None or verdict.action.operation is not Operation.TAG:
        return 1
    own = verdict.action.tags or {}
    protects = keys.KEEP in own or any("reclaim=Retain" in text for text in own.values())
    return 0 if protects or verdict.reason is not Reason.OWNER_PRESENT else 2
