"""Doing many things a few at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

T = TypeVar("T")
U = TypeVar("U")


async def for_each(
    items: Sequence[T],
    do: Callable[[T], Awaitable[None]],
    lanes: int,
    places: asyncio.Semaphore | None = None,
) -> None:
    """Each lane holds one of the `places`, if there are any, until no item is left."""
    remaining = iter(items)

    async def lane() -> None:
        async with places or nullcontext():
            for item in remaining:
                await do(item)

    if min(lanes, len(items)) <= 1:
        return await lane()
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(lane()) for _ in range(min(lanes, len(items)))]
    for task in running:
        task.result()  # a group passes over a cancelled task, whose items are not done
    return None


async def together(first: Coroutine[Any, Any, T], second: Coroutine[Any, Any, U]) -> tuple[T, U]:
    async with asyncio.TaskGroup() as tasks:
        beside = tasks.create_task(second)
        result = await first
    return result, beside.result()


class Slots:
    """A semaphore whose holders give way after `patience` seconds, so a hang blocks nobody."""

    def __init__(self, count: int, patience: float) -> None:
        self._free = asyncio.Semaphore(count)
        self._patience = patience

    async def if_full_wait_for(self, count: int) -> None:
        """With no slot free, wait until so many are, so that their takers start together."""
        if self._free.locked():
            for _ in range(count):
                await self._free.acquire()
            for _ in range(count):
                self._free.release()

    async def take(self) -> Callable[[], None]:
        """Wait for a slot, and return what gives it back."""
        await self._free.acquire()
        held = True

        def give_back() -> None:
            nonlocal held
            if held:
                held = False
                timer.cancel()
                self._free.release()

        timer = asyncio.get_running_loop().call_later(self._patience, give_back)
        return give_back


def chunks(items: Sequence[T], size: int) -> Iterator[list[T]]:
    for start in range(0, len(items), size):
        yield list(items[start : start + size])
