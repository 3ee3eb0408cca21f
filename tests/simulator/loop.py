"""An event loop whose time jumps to the next timer, and whose order never varies."""

import asyncio
from collections import deque
from contextvars import ContextVar, copy_context
from heapq import heappop, heappush
from itertools import count

SIGNAL_HANDLERS = ContextVar("the handlers of the simulated process that is running")


class SpinError(Exception):
    """The loop used up its steps."""


class _Handle:
    """asyncio's own handles cost more than most of the callbacks in them."""

    __slots__ = ("args", "callback", "context", "time")

    def when(self):
        return self.time

    def cancel(self):
        self.callback = self.args = None

    def cancelled(self):
        return self.callback is None


class VirtualLoop(asyncio.AbstractEventLoop):
    get_debug = bool  # False, with no Python call for each future

    def __init__(self):
        self.errors = []  # what callbacks raised
        self._now = 0.0
        self._ready = deque()
        self._timers = []
        self._order = count()
        self._tasks = []

    def run(self, coroutine, most_steps):
        """Run it to its end, or raise the first error of any callback."""
        main = self.create_task(coroutine)
        asyncio._set_running_loop(self)
        try:
            self._run_until(main.done, most_steps)
            if self.errors:
                raise self.errors[0]
            return main.result()
        finally:
            self._timers.clear()
            for task in self._tasks:
                task.cancel()
            while self._ready:
                self._step()
            asyncio._set_running_loop(None)

    def _run_until(self, finished, most_steps):
        for _ in range(most_steps):
            if finished() or self.errors:
                return
            while not self._ready:
                when, _, timer = heappop(self._timers)
                if timer.callback is not None:
                    self._now = max(self._now, when)
                    self._ready.append(timer)
            self._step()
        raise SpinError(f"{most_steps:,} steps of the event loop were not enough")

    def _step(self):
        handle = self._ready.popleft()
        if handle.callback is not None:
            try:
                handle.context.run(handle.callback, *handle.args)
            except (Exception, asyncio.CancelledError) as error:
                self.errors.append(error)

    def time(self):
        return self._now

    def call_soon(self, callback, *args, context=None):
        handle = _Handle()
        handle.callback, handle.args = callback, args
        handle.context = copy_context() if context is None else context
        self._ready.append(handle)
        return handle

    def call_later(self, delay, callback, *args, context=None):
        return self.call_at(self._now + delay, callback, *args, context=context)

    def call_at(self, when, callback, *args, context=None):
        timer = _Handle()
        timer.callback, timer.args, timer.time = callback, args, when
        timer.context = copy_context() if context is None else context
        heappush(self._timers, (when, next(self._order), timer))
        return timer

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coroutine, **options):
        task = asyncio.Task(coroutine, loop=self, **options)
        self._tasks.append(task)
        return task

    def call_exception_handler(self, context):
        """These reports come from Python's garbage collector, at times that no seed fixes."""

    def add_signal_handler(self, number, callback):
        SIGNAL_HANDLERS.get()[number] = callback
