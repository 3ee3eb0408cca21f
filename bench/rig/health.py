"""How long gcd's /healthz takes to answer."""

import threading
import time
from contextlib import suppress

import urllib3


class HealthProbe:
    """Asks twenty times a second, from a thread of its own, for the length of a `with` block."""

    def __init__(self, process):
        self._url = f"{process.url}/healthz"
        self._child = process.child
        self._answers = []
        self._answered = threading.Condition()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._ask, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    def slowest_ms(self):
        """Since the last call. It waits for one more answer, in case that one is the slow one."""
        with self._answered:
            self._child.wait_for(lambda: self._answered.wait(1), "/healthz to answer", 300)
            answers, self._answers = self._answers, []
        return max(answers) * 1000

    def _ask(self):
        with urllib3.PoolManager(retries=False) as pool:
            while not self._stopping.wait(0.05):
                began = time.perf_counter()
                with suppress(urllib3.exceptions.NewConnectionError):  # before it listens
                    pool.request("GET", self._url)
                    with self._answered:
                        self._answers.append(time.perf_counter() - began)
                        self._answered.notify()
