"""`unjam load`."""

import dataclasses
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from unjam_cli.connection import Connection, with_connection
from unjam_cli.output import JsonOption, print_json

if TYPE_CHECKING:
    from unjam_client.load import LoadReport

_DISTINCT_FRAMES = 4


@with_connection
def load(
    connection: Connection,
    duration: Annotated[float, Option(help="Seconds to send for.")] = 10.0,
    rate: Annotated[
        float | None,
        Option(help="Frames a second. Without it, each caller waits for its last answer."),
    ] = None,
    concurrency: Annotated[
        int | None, Option(help="The most frames in flight: 4, or 256 with --rate.")
    ] = None,
    connections: Annotated[int, Option(help="How many clients the servers see.")] = 1,
    stream: Annotated[bool, Option("--stream", help="Use streams, not unary calls.")] = False,
    timeout: Annotated[float, Option(help="Seconds allowed for each frame.")] = 30.0,
    retry_for: Annotated[
        float, Option(help="Seconds to keep offering a refused frame. At 0, it is an error.")
    ] = 0.0,
    receiver: Annotated[str, Option(help="auto, matched, type1 or type2.")] = "auto",
    sample_format: Annotated[str, Option(help="cf32, ci16 or ci8.")] = "cf32",
    chips_per_bit: Annotated[int, Option(help="M.")] = 1024,
    bit_count: Annotated[int, Option(help="N.")] = 1000,
    user_count: Annotated[int, Option(help="K.")] = 30,
    codebook: Annotated[str, Option(help="A code family of `unjam simulate`.")] = "walsh",
    modulation: Annotated[str, Option(help="bpsk or qpsk.")] = "bpsk",
    jammer: Annotated[str, Option(help="A jammer of `unjam simulate`, or none.")] = "tones",
    rank: Annotated[int, Option(help="The jammer's rank.")] = 10,
    sjr_db: Annotated[float, Option(help="Signal to jamming ratio.")] = -20.0,
    seed: Annotated[int, Option(help="Seeds the frames.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Load servers with simulated frames, and check every answer against the known bits.

    With no --server it loads 127.0.0.1:50051. At a fixed --rate, latency counts from the time that
    a frame was due. The exit status is 1 if no frame was decoded.
    """
    import asyncio

    from rich.console import Console
    from rich.progress import Progress

    import unjam
    from unjam_client.load import LoadPlan, run_load
    from unjam_service.allocator import keep_freed_memory

    plan = LoadPlan(
        duration=duration,
        rate=rate,
        concurrency=concurrency,
        connections=connections,
        stream=stream,
        receiver=receiver,
        sample_format=sample_format,
        timeout=timeout,
        retry_for=retry_for,
    )
    sizes = {"chips_per_bit": chips_per_bit, "bit_count": bit_count, "user_count": user_count}
    waveform = {"codebook": codebook, "modulation": modulation}
    simulations = [
        unjam.simulate(seed + number, jammer=jammer, rank=rank, sjr_db=sjr_db, **sizes, **waveform)
        for number in range(_DISTINCT_FRAMES)
    ]
    keep_freed_memory()
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Loading", total=duration)
        report = asyncio.run(
            run_load(
                connection.addresses,
                simulations,
                plan,
                connection.credentials(),
                lambda seconds: bar.update(task, completed=seconds),
            )
        )
    if as_json:
        print_json(dataclasses.asdict(report))
    else:
        _show(report)
    raise typer.Exit(0 if report.decoded else 1)


def _show(report: LoadReport) -> None:
    rows = {
        "frames": f"{report.decoded} decoded of {report.sent} sent in {report.seconds:.1f} s",
        "errors": ", ".join(f"{count} {code}" for code, count in report.errors.items()) or "none",
    }
    if report.decoded:
        rows |= {
            "throughput": f"{report.frames_per_second:.1f} frames/s, "
            f"{report.mchips_per_second:.1f} Mchip/s",
            "latency": ", ".join(f"{name} {ms:.1f} ms" for name, ms in report.latency_ms.items()),
            "BER": f"{report.ber:.2g} ({report.bit_errors} wrong bits, "
            f"{report.unlocked} frames not locked)",
        }
    if report.unsent:
        rows["not sent"] = f"{report.unsent} frames, since this generator fell behind the rate"
    for name, text in rows.items():
        print(f"{name:<12}{text}")
