"""The processes that decode a server's frames."""

import os
import signal
from pathlib import Path

import grpc
from server_process import PATIENCE, ForkedServer, children, wait_until
from wire import connect, failure, keep_busy


def has_ended(pid):
    try:
        return "zombie" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


def test_a_lost_decoder_sends_clients_elsewhere_and_stops_the_server(paper_frame):
    with ForkedServer(workers=1) as server, connect(server) as channel:
        stream = keep_busy(server, channel, paper_frame.frame)
        (decoder,) = children(server.process.pid)
        os.kill(decoder, signal.SIGKILL)
        assert failure(stream.reply).code() is grpc.StatusCode.UNAVAILABLE
        assert server.process.wait(PATIENCE) == 1
        assert "a decoder process died" in server.log_file.read_text()


def test_decoders_are_counted_ignore_a_groups_signals_and_end_with_the_server(paper_frame):
    with ForkedServer(workers=2) as server, connect(server) as channel:
        decoders = children(server.process.pid)
        assert len(decoders) == 2
        cpu = server.metric("unjam_process_cpu_seconds_total")
        memory = server.metric("unjam_process_resident_memory_bytes")
        keep_busy(server, channel, paper_frame.frame)
        for decoder in decoders:
            os.kill(decoder, signal.SIGTERM)
        wait_until(lambda: server.metric("unjam_process_cpu_seconds_total") > cpu + 0.3)
        assert server.metric("unjam_process_resident_memory_bytes") > memory + 50e6
        assert not any(map(has_ended, decoders))
        server.process.kill()
        wait_until(lambda: all(map(has_ended, decoders)))
