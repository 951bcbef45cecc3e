"""The client against a server that ignores `Frame.codebook` and `Frame.modulation`."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import grpc
import numpy as np
import pytest

import unjam
from unjam_api import codec
from unjam_api.v1 import receiver_pb2 as pb
from unjam_api.v1 import receiver_pb2_grpc
from unjam_client import Client, ServiceError


class WalshBpskServicer(receiver_pb2_grpc.ReceiverServiceServicer):
    """Drops the fields that its version of the .proto would not have."""

    def Receive(self, request, context):
        request.frame.ClearField("codebook")
        request.frame.ClearField("modulation")
        result = codec.encode_result(unjam.receive(codec.decode_frame(request.frame)), "bpsk")
        result.ClearField("modulation")
        result.ClearField("synchronized")
        return pb.ReceiveResponse(id=request.id, result=result)

    def ReceiveMany(self, requests, context):
        for request in requests:
            answer = pb.Answer(id=request.id, result=self.Receive(request, context).result)
            yield pb.ReceiveManyResponse(answers=[answer])


@pytest.fixture(scope="module")
def address():
    with ThreadPoolExecutor(2) as pool:
        server = grpc.server(pool)
        receiver_pb2_grpc.add_ReceiverServiceServicer_to_server(WalshBpskServicer(), server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        yield f"127.0.0.1:{port}"
        server.stop(None).wait()


def test_walsh_bpsk_frame_is_decoded(address, small_frames):
    with Client(address) as client:
        result = client.receive(small_frames[0].frame)
    np.testing.assert_array_equal(result.bits, small_frames[0].bits)
    assert result.synchronized


@pytest.mark.parametrize("fields", [{"modulation": "qpsk"}, {"codebook": np.eye(128)}])
def test_ignored_field_raises_unimplemented(address, small_frames, fields):
    frame = replace(small_frames[0].frame, **fields)
    with Client(address) as client:
        with pytest.raises(ServiceError, match="upgrade the server") as caught:
            client.receive(frame)
        (stream_error,) = client.receive_many([frame], return_exceptions=True)
    assert caught.value.code is stream_error.code is grpc.StatusCode.UNIMPLEMENTED
