"""Retrying one call. Long waits belong to the work queue."""

from collections.abc import Awaitable, Callable
from random import Random
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from gcd.ports.cluster import ClusterError

T = TypeVar("T")

ATTEMPTS = 3
LONGEST_PAUSE = 2.0


def backoff(failures: int, random: Random, *, first: float, longest: float) -> float:
    """Doubles with each failure, and is jittered so that keys don't retry in step."""
    return min(longest, first * 2.0 ** min(failures - 1, 30)) * random.uniform(0.5, 1.0)


def _worth_retrying(error: BaseException) -> bool:
    passing = isinstance(error, ClusterError) and error.transient and not error.broken_kind
    return passing and isinstance(error, ClusterError) and error.retry_after <= LONGEST_PAUSE


async def retrying(
    call: Callable[[], Awaitable[T]],
    random: Random | None = None,
    on_retry: Callable[[int, ClusterError], None] | None = None,
) -> T:
    # tenacity costs more than a request does, so it steps in only after a failure.
    try:
        return await call()
    except ClusterError as error:
        if not _worth_retrying(error):
            raise
        first = error

    def pause(state: RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        assert isinstance(error, ClusterError)
        if on_retry:
            on_retry(state.attempt_number, error)
        jittered = backoff(state.attempt_number, random or Random(), first=0.1, longest=1)
        return error.retry_after + jittered

    async for attempt in AsyncRetrying(
        retry=retry_if_exception(_worth_retrying),
        stop=stop_after_attempt(ATTEMPTS),
        wait=pause,
        reraise=True,
    ):
        with attempt:
            if attempt.retry_state.attempt_number == 1:
                raise first
            return await call()
    raise first
