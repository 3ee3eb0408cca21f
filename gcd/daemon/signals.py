"""What a signal does before the engine runs."""

import os
import signal
from contextlib import suppress

INTERRUPTED = "stopped by a signal before the work was done"


def exit_on_signals(once: bool) -> None:
    """Until the engine runs, there is nothing to finish, and a changed file is noticed later."""

    def leave(*_: object) -> None:
        if once:
            with suppress(OSError):
                os.write(2, f"gcd: {INTERRUPTED}\n".encode())
        os._exit(1 if once else 0)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, leave)
    signal.signal(signal.SIGHUP, lambda *_: None)
