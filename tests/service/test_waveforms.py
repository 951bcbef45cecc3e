"""Validation and stream state of `Frame.codebook` and `Frame.modulation` on the wire."""

import grpc
import numpy as np
import pytest
from server_process import ForkedServer, wait_until
from wire import OpenCall, change, connect, failure, frame_message, keep_busy

import unjam
from unjam_api.v1 import receiver_pb2 as pb
from unjam_api.v1.receiver_pb2_grpc import ReceiverServiceStub

CODEBOOK = np.vander([1, 2, 3j], 4).astype("<c8")


def build_frame_message():
    message = frame_message(unjam.Frame(np.arange(8).reshape(4, 2), codes=[1, 2], taps=[1]))
    message.codebook.code_count, message.codebook.chips = len(CODEBOOK), CODEBOOK.tobytes()
    message.modulation = pb.MODULATION_QPSK
    return message


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("modulation", 9, "modulation: 9 is unknown"),
        ("codebook.code_count", 0, "codebook.code_count: is 0"),
        ("codebook.code_count", 5, "codebook.chips: holds 12 cf32 values"),
        ("codebook.code_count", 4, "codebook: has shape (4, 3)"),
        ("codebook.chips", b"", "codebook.chips: holds 0 cf32 values"),
        ("codebook.chips", bytes(9), "codebook.chips: has 9 bytes"),
        ("codebook.chips", bytes(96), "codebook: row 0 is all zero"),
        ("codebook.chips", CODEBOOK[[0, 1, 1]].tobytes(), "codebook: row 2 repeats row 1"),
        ("codebook.chips", b"\xff" * 96, "codebook: chip 0 of row 0 is (nan"),
        ("codes.order", pb.CODE_ORDER_OVSF, "code_order: 'ovsf'"),
        ("codes.indices", bytes([0, 0, 7, 0]), "codes: index 7 is out of range; codebook rows"),
        ("codes.wide_indices", True, "codes.indices: holds 1 32-bit values"),
    ],
)
def test_invalid_waveform_is_invalid_argument(server, path, value, message):
    request = pb.ReceiveRequest(frame=build_frame_message())
    change(request.frame, path, value)
    with connect(server) as channel:
        error = failure(ReceiverServiceStub(channel).Receive, request)
    assert error.code() is grpc.StatusCode.INVALID_ARGUMENT
    assert error.details().startswith(message)


def test_retained_codebook_counts_against_the_memory_quota(paper_frame):
    codebook = np.random.default_rng(0).standard_normal((50_000, 8), np.float32)
    request = pb.ReceiveManyRequest(frame=build_frame_message())
    request.frame.codebook.code_count, request.frame.codebook.chips = 50_000, codebook.tobytes()
    request.frame.modulation = pb.MODULATION_BPSK
    with ForkedServer(workers=1) as server, connect(server) as channel:
        stream = OpenCall(channel)
        assert stream.ask(request).HasField("result")
        server.wait_for("unjam_admitted_bytes", 0)
        busy_stream = keep_busy(server, channel, paper_frame.frame)
        bytes_before = server.metric("unjam_admitted_bytes")
        request.frame.ClearField("codebook")
        stream.send(request)
        wait_until(lambda: server.metric("unjam_queue_depth"), "the frame to be queued")
        assert server.metric("unjam_admitted_bytes") - bytes_before >= codebook.nbytes
        busy_stream.call.cancel()
        stream.call.cancel()
