"""The API as outside tools see it. These need buf and grpcurl on PATH."""

import base64
import json
import subprocess
from pathlib import Path

import numpy as np

PROTO = Path(__file__).parents[2] / "proto"


def grpcurl(server, *command, requests=()):
    arguments = ["grpcurl", "-plaintext", *(["-d", "@"] if requests else []), server.address]
    body = "\n".join(map(json.dumps, requests))
    return subprocess.check_output([*arguments, *command], input=body, text=True)


def test_buf_lint_passes():
    subprocess.run(["buf", "lint"], cwd=PROTO, check=True)


def test_the_generated_code_is_current(tmp_path):
    subprocess.run([PROTO / "generate.sh", tmp_path], check=True)
    fresh = {path.relative_to(tmp_path): path.read_text() for path in tmp_path.rglob("*_pb2*")}
    kept = {path.relative_to(PROTO): path.read_text() for path in PROTO.glob("*/v1/*_pb2*")}
    assert fresh
    assert fresh == kept, "run: uv run proto/generate.sh"


def test_grpcurl_decodes_a_frame_through_reflection(server, small_frames):
    def encoded(array, dtype):
        return base64.b64encode(array.astype(dtype).tobytes()).decode()

    frame = small_frames[0].frame
    request = {
        "id": "from grpcurl",
        "frame": {
            "chips_per_bit": 128,
            "bit_count": 100,
            "samples": {"format": "SAMPLE_FORMAT_CF32", "data": encoded(frame.samples.T, "<c8")},
            "codes": {"user_count": 4, "indices": encoded(frame.codes, "<u2")},
            "channel": {"taps": encoded(frame.taps, "<c8")},
        },
    }
    assert "unjam_api.v1.ReceiverService" in grpcurl(server, "list").split()
    for method in ("Receive", "ReceiveMany"):
        reply = json.loads(
            grpcurl(server, f"unjam_api.v1.ReceiverService/{method}", requests=[request])
        )
        (reply,) = reply.get("answers", [reply])
        assert reply["id"] == "from grpcurl"
        packed = base64.b64decode(reply["result"]["bits"])
        assert packed == np.packbits(small_frames[0].bits, axis=1).tobytes()
        assert reply["result"]["jamming"]["rank"] == 1


def test_grpcurl_checks_health(server):
    assert json.loads(grpcurl(server, "grpc.health.v1.Health/Check")) == {"status": "SERVING"}
