"""Reading a caller's iterable, which may block, without stalling the event loop."""

import asyncio
import itertools
import queue
import threading
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Iterator, Sequence
from concurrent.futures import Future


async def items_of[Item](source: Iterable[Item] | AsyncIterable[Item]) -> AsyncGenerator[Item]:
    """The items of `source`, each taken only when it is asked for."""
    if isinstance(source, AsyncIterable):
        async for item in source:
            yield item
        return
    if isinstance(source, Sequence):
        for item in source:
            yield item
        return
    # A daemon, unlike an executor's thread: a source that waits for ever must not block the exit.
    orders: queue.SimpleQueue[Future[list[Item]] | None] = queue.SimpleQueue()
    threading.Thread(target=_fill, args=(iter(source), orders), daemon=True).start()
    try:
        while True:
            order: Future[list[Item]] = Future()
            orders.put(order)
            if not (taken := await asyncio.wrap_future(order)):
                return
            yield taken.pop()
    finally:
        orders.put(None)


def _fill[Item](
    items: Iterator[Item], orders: queue.SimpleQueue[Future[list[Item]] | None]
) -> None:
    while (order := orders.get()) and order.set_running_or_notify_cancel():
        try:
            order.set_result(list(itertools.islice(items, 1)))
        except Exception as error:
            order.set_exception(error)
