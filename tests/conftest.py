"""Settings for every test: one BLAS thread, seeded and quick property tests, and a real server."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings
from server_process import ServerProcess

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server():
    """A server with two workers and default limits, shared by tests that leave it as it was."""
    with ServerProcess(workers=2) as process:
        yield process


@pytest.fixture
def client(server):
    """A client of `server`."""
    from unjam_client import Client

    with Client(server.address) as client:
        yield client


@pytest.fixture(scope="session")
def small_frames():
    """Jammed simulations, each with its own codes and taps, that `auto` decodes without error."""
    import unjam

    sizes = {"chips_per_bit": 128, "bit_count": 100, "user_count": 4}
    return [unjam.simulate(seed, rank=1, sjr_db=-10, snr_db=20, **sizes) for seed in range(8)]


@pytest.fixture(scope="session")
def paper_frame():
    """A simulation of the paper's size: 8.2 MB of samples."""
    import unjam

    return unjam.simulate()


@pytest.fixture(scope="session")
def short_pass():
    """A jammed pass of about ten blocks that decodes without error, and its samples."""
    import unjam

    recording = unjam.simulate_pass(seconds=0.5, sjr_db=-20, snr_db=10, schedule_bits=3)
    return recording, recording.samples()
