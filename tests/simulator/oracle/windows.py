"""Windows that open every few minutes. The loop's time is 0 on the hour."""

from tests.simulator.oracle.needs import seconds
from tests.simulator.oracle.timing import ROUNDING


def every(minutes, length):
    """`minutes` must divide an hour."""
    return {"cron": f"*/{minutes} * * * *", "for": f"{length}s"}


def outside_windows(config, policy, time):
    windows = policy.get("windows", config.get("windows"))
    if windows and not any(_is_open(window, time) for window in windows):
        yield "window", f"no window of {policy['name']} was open at {time:.3f}s"


def _is_open(window, time):
    period = 60 * int(window["cron"].split()[0].removeprefix("*/"))
    return (time + ROUNDING) % period < seconds(window["for"]) + 2 * ROUNDING
