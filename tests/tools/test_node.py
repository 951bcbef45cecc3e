"""The client that is made from the .proto alone. Needs node, and `npm install` in its folder."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from server_process import ForkedServer

import unjam

EXAMPLE = Path(__file__).parents[2] / "examples/node/decode.mjs"
RECORDING = unjam.simulate_pass(seconds=2, sjr_db=-20, snr_db=10, schedule_bits=3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, link = tmp_path_factory.mktemp("pass"), RECORDING.link
    RECORDING.samples().tofile(folder / "pass.cf32")
    names = "sample_rate_hz chip_rate_hz rolloff chips_per_bit pilot_user max_carrier_offset_hz"
    fields = {name: getattr(link, name) for name in names.split()}
    fields |= {"codes": link.codes.tolist(), "scrambling": link.scrambling.real.tolist()}
    (folder / "link.json").write_text(json.dumps(fields))
    (folder / "wrong.json").write_text(json.dumps(fields | {"rolloff": 2}))
    return folder


def test_it_decodes_a_pass_across_a_crash(server, folder):
    before = server.metric("unjam_chips_total")
    with ForkedServer(workers=1) as doomed:
        command = ["node", EXAMPLE, "pass.cf32", "link.json", doomed.address, server.address]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as node:
            lines = [node.stdout.readline()]
            doomed.process.kill()
            blocks = [json.loads(line) for line in [*lines, *node.stdout]]
    assert node.returncode == 0
    assert server.metric("unjam_chips_total") > before
    assert all(block["locked"] and not block["discontinuity"] for block in blocks)

    def unpacked(block):
        rows = np.uint8([list(bytes.fromhex(row)) for row in block["bits"]])
        return np.unpackbits(rows, axis=1, count=block["bit_count"])

    bits = np.hstack([unpacked(block) for block in blocks])
    first = round(RECORDING.bit_at(blocks[0]["first_sample"]))
    assert bits.shape[1] > 0.99 * 2 * 4800
    assert (bits == RECORDING.bits(first, bits.shape[1])).all()


@pytest.mark.parametrize(
    ("files", "cause"),
    [("pass.cf32 wrong.json", "rolloff: is 2"), ("absent.cf32 link.json", "no such file")],
)
def test_it_names_a_fault(server, folder, files, cause):
    command = ["node", EXAMPLE, *files.split(), server.address]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 1
    assert cause in done.stderr
