"""The parts that share a server out, in orders of events that a real load cannot arrange."""

import asyncio

import grpc
import pytest

from unjam_service.metrics import Metrics
from unjam_service.pool import Job, Pool
from unjam_service.quota import Quota


def test_small_requests_do_not_overtake_a_large_one():
    async def scenario():
        quota = Quota(10)
        await quota.take("first", 5)
        large = asyncio.create_task(quota.take("large", 8))
        await asyncio.sleep(0)
        assert not quota.try_take("small", 1)
        quota.give_back("first", 5)
        await large
        assert quota.used == 8

    asyncio.run(scenario())


@pytest.mark.parametrize("granted_first", [False, True])
def test_a_cancelled_wait_takes_nothing(granted_first):
    async def scenario():
        quota = Quota(1)
        await quota.take("holder")
        waiter = asyncio.create_task(quota.take("waiter"))
        await asyncio.sleep(0)
        steps = [waiter.cancel, lambda: quota.give_back("holder")]
        for step in reversed(steps) if granted_first else steps:
            step()
        await asyncio.wait([waiter])
        assert quota.used == 0
        assert quota.try_take("next")

    asyncio.run(scenario())


async def queue_then_start(pool, jobs):
    outcomes = asyncio.gather(*jobs)
    await asyncio.sleep(0)
    pool.start()
    try:
        return await outcomes
    finally:
        pool.close()


def test_workers_take_clients_in_turn_and_outlive_a_fault(caplog):
    order = []

    def broken(_):
        raise MemoryError("a caller's data")

    async def scenario():
        pool = Pool(1, Metrics())
        clients = ["greedy"] * 3 + ["modest"]
        jobs = [pool.call("other", "frame 7", broken)]
        jobs += [pool.call(name, "", lambda _, name=name: order.append(name)) for name in clients]
        return await queue_then_start(pool, jobs)

    fault, *_ = asyncio.run(scenario())
    assert order == ["greedy", "modest", "greedy", "greedy"]
    assert fault.code is grpc.StatusCode.INTERNAL
    assert caplog.records[0].fields["id"] == "frame 7"
    assert "a caller's data" not in f"{fault} {caplog.records[0].fields}"


def outcomes_of(turn, small, workers=1):
    """Of jobs numbered from 0, which are all waiting when the workers start."""

    async def scenario():
        pool = Pool(workers, Metrics())
        jobs = [Job("", number, turn, flag) for number, flag in enumerate(small)]
        return await queue_then_start(pool, [pool.run("client", job) for job in jobs])

    return asyncio.run(scenario())


@pytest.mark.parametrize(
    ("small", "workers", "sizes"),
    [
        ([True] * 10, 1, [8] * 8 + [2] * 2),
        ([True, True, False, False, True], 1, [2, 2, 1, 1, 1]),
        ([True] * 8, 2, [4] * 4 + [2] * 2 + [1] * 2),
        ([True] * 4, 4, [1] * 4),
    ],
)
def test_small_jobs_share_a_turn_but_leave_work_for_other_workers(small, workers, sizes):
    assert outcomes_of(lambda jobs, _: [len(jobs)] * len(jobs), small, workers) == sizes


def test_a_turn_that_breaks_keeps_what_it_delivered_and_fails_the_rest():
    def turn(jobs, deliver):
        deliver([jobs[0].item])
        raise MemoryError

    first, *rest = outcomes_of(turn, [True] * 3)
    assert first == 0
    assert [failure.code for failure in rest] == [grpc.StatusCode.INTERNAL] * 2


def test_what_a_turn_leaves_waits_behind_other_clients_unless_it_was_cancelled():
    order = []

    async def scenario():
        pool, loop = Pool(1, Metrics()), asyncio.get_running_loop()

        def start(name):
            return asyncio.create_task(pool.run(name[0], Job("", name, turn, small=True)))

        async def meanwhile():
            tasks.append(start("b1"))
            tasks[1].cancel()
            await asyncio.sleep(0)

        def turn(jobs, _):
            if not order:
                asyncio.run_coroutine_threadsafe(meanwhile(), loop).result()
            order.append(jobs[0].item)
            return [None]

        tasks = [start(name) for name in ("a1", "a2", "a3", "a4")]
        await asyncio.sleep(0)
        pool.start()
        await asyncio.wait(tasks)
        pool.close()

    asyncio.run(scenario())
    assert order == ["a1", "b1", "a3", "a4"]
