"""Which of a restore's failures are worth another try."""

from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential

from gcd.ports.cluster import ClusterError


def retrying() -> AsyncRetrying:
    return AsyncRetrying(
        retry=retry_if_exception(_may_pass),
        stop=stop_after_attempt(4),
        wait=wait_exponential(0.25),
        reraise=True,
    )


def _may_pass(error: BaseException) -> bool:
    # After a 409, the next attempt finds the live object and compares it.
    return isinstance(error, ClusterError) and (error.transient or error.status == 409)
