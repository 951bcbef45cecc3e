import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from server_process import PATIENCE, ForkedServer, ServerProcess
from wire import RECEIVE, OpenCall, connect, failure, frame_message, keep_busy

from unjam_api.v1 import receiver_pb2 as pb


def test_sigterm_goes_unready_finishes_accepted_frames_and_exits_cleanly(small_frames):
    request = pb.ReceiveManyRequest(frame=frame_message(small_frames[0].frame))
    with ForkedServer(workers=1, drain_delay=1.5) as server, connect(server) as channel:
        watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
        accepted, stream = OpenCall(channel, RECEIVE), OpenCall(channel)
        server.wait_for("unjam_admitted_requests", 1)

        server.process.terminate()
        assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
        assert stream.ask(request).result.locked  # served during the delay
        assert [server.get(path)[0] for path in ("/readyz", "/healthz")] == [503, 200]

        assert failure(stream.reply).code() is grpc.StatusCode.UNAVAILABLE
        assert accepted.ask(request).result.locked
        assert server.process.wait(PATIENCE) == 0
        assert server.events("stopped")[0]["unfinished_calls"] == 0


def test_the_drain_has_a_deadline(paper_frame):
    with ServerProcess(workers=1, drain_timeout=0.05) as server, connect(server) as channel:
        stream = keep_busy(server, channel, paper_frame.frame)
        server.process.terminate()
        assert failure(stream.reply).code() is grpc.StatusCode.UNAVAILABLE
        assert server.process.wait(PATIENCE) == 0
        assert server.events("stopped")[0]["unfinished_calls"] == 1
