"""Overlapping work on a caller's items, with the outcomes in order."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable
from contextlib import aclosing

from unjam_client.sources import items_of


async def in_order[Item, Outcome](
    start: Callable[[Item], asyncio.Task[Outcome]],
    source: Iterable[Item] | AsyncIterable[Item],
    window: int,
) -> AsyncGenerator[Outcome]:
    """Start up to `window` items ahead. An outcome never waits for the source's next item.

    If the source raises, that comes after the outcomes of the items before it.
    """
    room = asyncio.Semaphore(window - 1)
    started: asyncio.Queue[asyncio.Task[Outcome] | None] = asyncio.Queue()

    async def feed() -> None:
        try:
            async with aclosing(items_of(source)) as items:
                async for item in items:
                    started.put_nowait(start(item))
                    await room.acquire()
        finally:
            started.put_nowait(None)

    feeder = asyncio.create_task(feed())
    try:
        while task := await started.get():
            outcome = await task
            room.release()
            yield outcome
        await feeder
    finally:
        left = [feeder, *filter(None, (started.get_nowait() for _ in range(started.qsize())))]
        for unfinished in left:
            unfinished.cancel()
        await asyncio.gather(*left, return_exceptions=True)
