"""Codebooks and QPSK end to end: library, gRPC, files, command line and sweeps, at high SNR."""

import asyncio
import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from in_process import run
from matplotlib.image import imread
from numpy.testing import assert_array_equal
from scipy import special
from scipy.io import loadmat, savemat
from wire import OpenCall, assert_same, bits_of, connect, frame_message

import unjam
from unjam.files.frames import write_frame
from unjam.result import RECEIVERS
from unjam_api.v1 import receiver_pb2 as pb
from unjam_client.load import LoadPlan, run_load

SYMBOL_COUNT, USER_COUNT = 101, 4
SYMBOL_COUNTS = {"kasami": 41}
"""At N > M, users on only 8 Kasami codes are of low rank, and `type2` removes them as a jammer."""

COMMON_FIELDS = {
    "bit_count": SYMBOL_COUNT,
    "user_count": USER_COUNT,
    "snr_db": 20,
    "jammer": "none",
}
WAVEFORMS = [
    ("walsh", 64, "qpsk"),
    ("gold", 127, "bpsk"),
    ("gold", 63, "qpsk"),
    ("kasami", 63, "bpsk"),
    ("m_sequence", 127, "qpsk"),
    ("random", 100, "bpsk"),
    ("random_complex", 90, "qpsk"),
]


def simulate_waveform(codebook, chips_per_bit, modulation):
    fields = COMMON_FIELDS | {"bit_count": SYMBOL_COUNTS.get(codebook, SYMBOL_COUNT)}
    return unjam.simulate(
        codebook=codebook, chips_per_bit=chips_per_bit, modulation=modulation, **fields
    )


@pytest.fixture(params=WAVEFORMS, ids=lambda waveform: "-".join(map(str, waveform)))
def simulation(request):
    return simulate_waveform(*request.param)


@pytest.fixture
def gold_qpsk():
    return simulate_waveform("gold", 63, "qpsk")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("receiver", RECEIVERS)
def test_library_decodes_without_errors(simulation, receiver):
    result = unjam.receive(simulation.frame, receiver, keep_symbols=True)
    assert_array_equal(result.bits, simulation.bits)
    assert_array_equal(result.llrs < 0, simulation.bits)
    assert result.locked
    assert result.synchronized is True
    is_qpsk = simulation.frame.modulation == "qpsk"
    assert result.symbols.shape == (USER_COUNT, simulation.frame.symbol_count)
    assert result.symbols.dtype == (np.complex64 if is_qpsk else np.float32)
    assert np.abs(result.symbols).mean() == pytest.approx(1, abs=0.1)


def test_grpc_result_equals_library_result(client, simulation):
    options = {"keep_symbols": True, "keep_cleaned": True}
    result = client.receive(simulation.frame, **options)
    assert_same(result, unjam.receive(simulation.frame, **options))
    assert_array_equal(result.bits, simulation.bits)


def test_stream_switches_between_waveforms(client):
    waveforms = [*WAVEFORMS, WAVEFORMS[-1], ("walsh", 64, "bpsk"), WAVEFORMS[0]]
    simulations = [simulate_waveform(*waveform) for waveform in waveforms]
    results = client.receive_many([simulation.frame for simulation in simulations])
    for result, simulation in zip(results, simulations, strict=True):
        assert_array_equal(result.bits, simulation.bits)


def test_stream_retains_codebook_and_modulation_until_replaced(server, gold_qpsk, small_frames):
    bare = pb.ReceiveManyRequest(frame=frame_message(gold_qpsk.frame))
    first = pb.ReceiveManyRequest(frame=bare.frame)
    first.frame.codebook.code_count = len(gold_qpsk.frame.codebook)
    first.frame.codebook.chips = gold_qpsk.frame.codebook.astype("<c8").tobytes()
    first.frame.modulation = pb.MODULATION_QPSK
    walsh = pb.ReceiveManyRequest(frame=frame_message(small_frames[0].frame))
    with connect(server) as channel:
        stream = OpenCall(channel)
        for request in (first, bare):
            result = stream.ask(request).result
            assert_array_equal(bits_of(result), gold_qpsk.bits)
            assert (result.modulation, result.synchronized) == (pb.MODULATION_QPSK, True)
        assert stream.ask(walsh).error.message.startswith("codebook: has shape (65, 63)")
        walsh.frame.codebook.SetInParent()
        walsh.frame.modulation = pb.MODULATION_BPSK
        assert_array_equal(bits_of(stream.ask(walsh).result), small_frames[0].bits)
        stream.call.cancel()


def test_chip_metric_counts_a_qpsk_symbol_once(server, client, gold_qpsk):
    chips_before = server.metric("unjam_chips_total")
    client.receive(gold_qpsk.frame)
    assert server.metric("unjam_chips_total") - chips_before == 63 * SYMBOL_COUNT


def test_load_generator_checks_both_bits_of_a_symbol(server, gold_qpsk):
    bits = gold_qpsk.bits.copy()
    bits[:, 1::2] ^= 1
    simulations = [replace(gold_qpsk, bits=bits)]
    assert asyncio.run(run_load(server.address, simulations, LoadPlan(duration=0.1))).ber == 0.5


def test_load_command_sends_the_waveform(server):
    done = run(
        f"load --server {server.address} --codebook gold --modulation qpsk --chips-per-bit 127 "
        "--bit-count 100 --user-count 2 --jammer none --duration 0.2 --stream --json"
    )
    report = json.loads(done.stdout)
    assert report["decoded"] > 0
    assert (report["bit_errors"], report["errors"]) == (0, {})


@pytest.mark.parametrize("suffix", ["npz", "mat"])
def test_simulated_file_decodes_without_errors(simulation, suffix):
    scenario, symbol_count = simulation.scenario, simulation.frame.symbol_count
    run(
        f"simulate --codebook {scenario.codebook} --modulation {scenario.modulation} "
        f"-M {scenario.chips_per_bit} -N {symbol_count} -K {USER_COUNT} --snr-db 20 --jammer none "
        f"-o frame.{suffix}"
    )
    report = json.loads(run(f"decode frame.{suffix} -o result.{suffix} --json").stdout)
    assert (report["bit_errors"], report["synchronized"]) == (0, True)
    assert (report["modulation"], report["bit_count"]) == (scenario.modulation, symbol_count)
    assert report["written"][0]["bit_count"] == simulation.bits.shape[1]
    stored = loadmat("result.mat") if suffix == "mat" else dict(np.load("result.npz"))
    assert_array_equal(stored["bits"], simulation.bits)
    assert stored["synchronized"].item()


def test_decode_writes_json_packed_bits_and_plot(server, gold_qpsk):
    write_frame("frame.npz", gold_qpsk.frame, gold_qpsk.bits)
    summary = run(f"decode frame.npz -o result.json --plot frame.png --server {server.address}")
    assert "101 QPSK symbols of 63 chips, codebook of 65 codes" in summary.stdout
    assert "4 of 4 users; synchronized" in summary.stdout
    assert "0 of the file's 808 bits" in summary.stdout
    document = json.loads(Path("result.json").read_text())
    assert (document["bits"], document["synchronized"]) == (gold_qpsk.bits.tolist(), True)
    assert imread("frame.png").std() > 0.1
    run("decode frame.npz --user 2 -o bits.bin")
    assert Path("bits.bin").read_bytes() == np.packbits(gold_qpsk.bits[2]).tobytes()


def test_decode_takes_codebook_and_modulation_as_options(gold_qpsk):
    frame = gold_qpsk.frame
    savemat("frame.mat", {"Y": frame.samples, "codes": frame.codes + 1.0, "h": frame.taps})
    savemat("gold.mat", {"G": frame.codebook.real.T})
    options = "--one-based --codebook gold.mat --transposed codebook --modulation qpsk"
    assert run(f"decode frame.mat {options} -o result.mat").returncode == 0
    assert_array_equal(loadmat("result.mat")["bits"], gold_qpsk.bits)


def test_sweep_command_counts_two_bits_per_qpsk_symbol():
    done = run(
        "sweep --vary modulation=bpsk,qpsk --vary codebook=gold,random -M 63 -N 100 -K 4 "
        "--snr-db 20 --jammer none --max-bits 1600 --workers 1 -o ber.csv --plot ber.png"
    )
    assert done.returncode == 0, done.stderr
    rows = csv.DictReader(Path("ber.csv").read_text().splitlines())
    counts = [(row["modulation"], row["frames"], row["bits"], row["errors"]) for row in rows]
    assert counts == [("bpsk", "4", "1600", "0"), ("qpsk", "2", "1600", "0")] * 2


def test_qpsk_sweep_matches_theory_locally_and_on_a_server(client):
    fields = {"chips_per_bit": 64, "bit_count": 500, "user_count": 8, "channel": "flat"}
    fields |= {"modulation": "qpsk", "jammer": "none", "errors": None, "max_bits": 32_000}
    (local,) = unjam.sweep({"snr_db": [-3]}, workers=1, **fields).points
    (remote,) = unjam.sweep({"snr_db": [-3]}, receive_many=client.receive_many, **fields).points
    eb_n0 = 10**-0.3 * 64 / 8 / 2
    assert local.ber == pytest.approx(special.erfc(np.sqrt(eb_n0)) / 2, rel=0.15)
    assert (remote.bits, remote.errors) == (local.bits, local.errors)
