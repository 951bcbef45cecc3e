"""`unjam demo`."""

import time
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from unjam_cli.output import JsonOption, print_json

if TYPE_CHECKING:
    from unjam import Result, Simulation

_ROLES = {"matched": "no protection", "type2": "the paper's", "auto": "the default"}


def demo(
    sjr_db: Annotated[float, Option(help="Signal to jamming ratio.")] = -30.0,
    rank: Annotated[int, Option(help="How many sets of tones the jammer hops between.")] = 100,
    seed: Annotated[int, Option(help="Seeds the frame.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Jam a frame, start a server on loopback, and decode it with and without protection."""
    import asyncio

    import unjam

    simulation = unjam.simulate(seed, sjr_db=sjr_db, rank=rank)
    address, answers = asyncio.run(_decode(simulation))
    jamming = answers["auto"][0].jamming
    summary: dict[str, Any] = {
        "server": address,
        "bits": simulation.bits.size,
        "receivers": {
            name: {
                "bit_errors": int((result.bits != simulation.bits).sum()),
                "locked": result.locked,
                "seconds": seconds,
            }
            for name, (result, seconds) in answers.items()
        },
        "jamming": {
            name: getattr(jamming, name)
            for name in ("kind", "rank", "rank_is_lower_bound", "sjr_db", "actions")
        },
    }
    if as_json:
        print_json(summary)
    else:
        _show(simulation, summary)


async def _decode(simulation: Simulation) -> tuple[str, dict[str, tuple[Result, float]]]:
    from unjam_client import AsyncClient
    from unjam_service.allocator import keep_freed_memory
    from unjam_service.server import Server
    from unjam_service.settings import Settings

    keep_freed_memory()
    settings = Settings(listen="127.0.0.1:0", http_listen="127.0.0.1:0", workers=1)
    answers = {}
    async with Server(settings) as server, AsyncClient(str(server.address)) as client:
        for name in _ROLES:
            start = time.perf_counter()
            result = await client.receive(simulation.frame, name)
            answers[name] = result, time.perf_counter() - start
    return str(server.address), answers


def _show(simulation: Simulation, summary: dict[str, Any]) -> None:
    scenario, jamming = simulation.scenario, summary["jamming"]
    print(
        f"Sent   {scenario.user_count} users x {scenario.bit_count} bits x "
        f"{scenario.chips_per_bit} chips to a gRPC server on {summary['server']}\n"
        f"Jammed by hopping tones of rank {scenario.rank}, at SJR {scenario.sjr_db:g} dB\n"
    )
    print(f"{'receiver':<24}{'wrong bits':>16}{'locked':>8}{'time':>10}")
    for name, row in summary["receivers"].items():
        label, errors = f"{name} ({_ROLES[name]})", f"{row['bit_errors']} of {summary['bits']}"
        locked = "yes" if row["locked"] else "no"
        print(f"{label:<24}{errors:>16}{locked:>8}{1000 * row['seconds']:>7.0f} ms")
    if jamming["sjr_db"] is None:
        print("\nFound  no jammer")
        return
    rank = f"{'at least ' if jamming['rank_is_lower_bound'] else ''}{jamming['rank']}"
    print(f"\nFound  {jamming['kind']} of rank {rank}, at SJR {jamming['sjr_db']:.1f} dB")
    print(f"Did    {'; '.join(jamming['actions']) or 'nothing about it'}")
