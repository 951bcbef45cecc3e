"""Talking to a server as a client in another language would: from the .proto, with no codec."""

import dataclasses
import queue

import grpc
import numpy as np
import pytest

from unjam_api.v1 import receiver_pb2 as pb

RECEIVE = "/unjam_api.v1.ReceiverService/Receive"
RECEIVE_MANY = "/unjam_api.v1.ReceiverService/ReceiveMany"
RECEIVE_STREAM = "/unjam_api.v1.ReceiverService/ReceiveStream"


def connect(server):
    """A connection of its own, which the server counts as one client."""
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_receive_message_length", -1)]
    return grpc.insecure_channel(server.address, options)


def frame_message(frame):
    return pb.Frame(
        chips_per_bit=frame.samples.shape[0],
        bit_count=frame.samples.shape[1],
        samples=pb.Samples(
            format=pb.SAMPLE_FORMAT_CF32, data=frame.samples.astype("<c8").tobytes(order="F")
        ),
        codes=pb.Codes(user_count=len(frame.codes), indices=frame.codes.astype("<u2").tobytes()),
        channel=pb.Channel(taps=frame.taps.astype("<c8").tobytes()),
    )


def link_message(link):
    return pb.Link(
        sample_rate_hz=link.sample_rate_hz,
        chip_rate_hz=link.chip_rate_hz,
        rolloff=link.rolloff,
        chips_per_bit=link.chips_per_bit,
        codes=pb.Codes(user_count=len(link.codes), indices=link.codes.astype("<u2").tobytes()),
        scrambling=pb.Scrambling(chips=link.scrambling.astype("<c8").tobytes()),
        pilot_user=link.pilot_user,
        max_carrier_offset_hz=link.max_carrier_offset_hz,
    )


def change(request, path, value):
    """Set the field at a dotted path, or clear it with None."""
    *parents, name = path.split(".")
    for parent in parents:
        request = getattr(request, parent)
    if value is None:
        request.ClearField(name)
    else:
        setattr(request, name, value)


def bits_of(result):
    rows = np.frombuffer(result.bits, np.uint8).reshape(result.user_count, -1)
    return np.unpackbits(rows, axis=1)[:, : result.bit_count]


def failure(call, *arguments, **keywords):
    """The error that a call must raise."""
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **keywords)
    return caught.value


class OpenCall:
    """A call that sends only what it is given, when it is given it."""

    def __init__(self, channel, method=RECEIVE_MANY, **options):
        self._requests = queue.SimpleQueue()
        self.call = channel.stream_stream(method)(iter(self._requests.get, None), **options)
        self.call.add_done_callback(lambda _: self.finish())
        self.answers = self._answers(method)

    def _answers(self, method):
        for body in self.call:
            if method == RECEIVE:
                yield pb.ReceiveResponse.FromString(body)
            else:
                yield from pb.ReceiveManyResponse.FromString(body).answers

    def send(self, request):
        self._requests.put(request if isinstance(request, bytes) else request.SerializeToString())

    def reply(self):
        return next(self.answers)

    def ask(self, request):
        self.send(request)
        return self.reply()

    def finish(self):
        self._requests.put(None)


def keep_busy(server, channel, frame):
    """A stream that keeps a worker busy for seconds, or until it is cancelled."""
    options = pb.Options(receiver=pb.RECEIVER_TYPE2, rpca_tolerance=1e-7)
    stream = OpenCall(channel)
    stream.send(pb.ReceiveManyRequest(frame=frame_message(frame), options=options))
    server.wait_for("unjam_workers_busy", 1)
    return stream


def assert_same(remote, local):
    """Two results are alike in every type and value. Timings need only name the same stages."""
    if dataclasses.is_dataclass(local):
        assert type(remote) is type(local)
        for field in dataclasses.fields(local):
            assert_same(getattr(remote, field.name), getattr(local, field.name))
    elif isinstance(local, np.ndarray):
        np.testing.assert_array_equal(remote, local, strict=True)
    elif isinstance(local, dict):
        assert list(remote) == list(local)
    else:
        assert remote == local
