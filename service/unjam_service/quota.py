"""A limited resource that no client can take from the others."""

import asyncio


class Quota:
    """A client may take more only while it would hold no more than was free.

    This is Choudhury and Hahne's dynamic threshold for switch buffers: one greedy client gets half,
    n of them get 1 / (n + 1) each, and room is left for a newcomer. For the event loop only.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.used = 0.0
        self._held: dict[str, float] = {}
        self._waiting: dict[asyncio.Future[None], tuple[str, float]] = {}

    def try_take(self, client: str, amount: float = 1) -> bool:
        """Take `amount` if the client can have it now."""
        newcomer_waits = any(waiter not in self._held for waiter, _ in self._waiting.values())
        if newcomer_waits or not self._fits(client, amount):
            return False
        self._add(client, amount)
        return True

    async def take(self, client: str, amount: float = 1) -> None:
        """Take `amount`, waiting in turn for it."""
        if self.try_take(client, amount):
            return
        granted = asyncio.get_running_loop().create_future()
        self._waiting[granted] = client, amount
        try:
            await granted
        except asyncio.CancelledError:
            self._waiting.pop(granted, None)
            self.give_back(client, 0 if granted.cancelled() else amount)
            raise

    def give_back(self, client: str, amount: float = 1) -> None:
        """Return `amount`, and serve those who wait. A negative amount is taken by force."""
        self._add(client, -amount)
        for granted, (waiter, wanted) in list(self._waiting.items()):
            if granted.cancelled():
                continue
            if self._fits(waiter, wanted):
                del self._waiting[granted]
                self._add(waiter, wanted)
                granted.set_result(None)
            elif waiter not in self._held:
                break  # small requests must not overtake a large one for ever

    def _fits(self, client: str, amount: float) -> bool:
        return self._held.get(client, 0) + amount <= self.capacity - self.used

    def _add(self, client: str, amount: float) -> None:
        self.used += amount
        if held := self._held.pop(client, 0) + amount:
            self._held[client] = held
