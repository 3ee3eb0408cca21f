"""Letting concurrent passes share one read."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from gcd.engine.concurrency import Slots

Q = TypeVar("Q")
A = TypeVar("A")

PATIENCE = 0.5


class _Turn(Generic[Q, A]):
    def __init__(self, nothing: A) -> None:
        self.questions: list[Q] = []
        self.answer = nothing
        self.done = asyncio.Event()


class Turns(Generic[Q, A]):
    """Questions that come while one read is under way are all put in the next.

    So an answer is never from before its question. It is `nothing` if its read was cancelled.
    """

    def __init__(self, nothing: A) -> None:
        self._nothing = nothing
        self._next: _Turn[Q, A] | None = None
        self._slot = Slots(1, PATIENCE)
        self._crowded_until = 0.0

    @property
    def crowded(self) -> bool:
        """Whether a read has just been shared, so that the next one is likely to be."""
        return asyncio.get_running_loop().time() < self._crowded_until

    async def ask(self, questions: list[Q], read: Callable[[list[Q]], Awaitable[A]]) -> A:
        if (turn := self._next) is not None:
            turn.questions += questions
            self._crowded_until = asyncio.get_running_loop().time() + PATIENCE
            await turn.done.wait()
            return turn.answer
        turn = self._next = _Turn(self._nothing)
        turn.questions += questions
        try:
            await asyncio.sleep(0)  # so that passes which began together share the first read too
            give_back = await self._slot.take()
            self._next = None
            try:
                turn.answer = await read(turn.questions)
            finally:
                give_back()
        finally:
            if self._next is turn:
                self._next = None
            turn.done.set()
        return turn.answer
