import json

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from in_process import run
from server_process import ForkedServer
from wire import RECEIVE, RECEIVE_MANY, RECEIVE_STREAM, OpenCall, failure

from unjam_api.transport import Address
from unjam_client import AuthenticationError, Client, Credentials, UnavailableError
from unjam_service.security import Certificates

NAME = "unjam.test"
REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"


def issue(folder):
    """Write a new authority and a key pair signed by it, named as in a Kubernetes Secret."""
    authority = trustme.CA()
    leaf = authority.issue_cert(NAME)
    folder.mkdir(exist_ok=True)
    authority.cert_pem.write_to_path(folder / "ca.crt")
    leaf.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    leaf.private_key_pem.write_to_path(folder / "tls.key")
    return folder


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    folder = issue(tmp_path_factory.mktemp("secrets"))
    (folder / "token").write_text("s3cret\n")
    return folder


@pytest.fixture(scope="module")
def secure(secrets):
    files = {"tls_cert_file": "tls.crt", "tls_key_file": "tls.key", "token_file": "token"}
    flags = {flag: secrets / name for flag, name in files.items()}
    with ForkedServer(workers=1, log_level="debug", **flags) as server:
        yield server


@pytest.fixture
def channel(secure, secrets):
    trust = grpc.ssl_channel_credentials((secrets / "ca.crt").read_bytes())
    with grpc.secure_channel(secure.address, trust, [("grpc.ssl_target_name_override", NAME)]) as c:
        yield c


def connect(server, secrets, **fields):
    credentials = Credentials(**{"ca_file": secrets / "ca.crt", "server_name": NAME, **fields})
    return Client(server.address, credentials, retry_for=0)


@pytest.mark.parametrize("method", [RECEIVE, RECEIVE_MANY, RECEIVE_STREAM, REFLECTION])
@pytest.mark.parametrize("header", [None, "", "Bearer", "Bearer s3cre", "Basic s3cret", "s3cret"])
def test_a_wrong_token_is_refused_before_any_body_is_sent(channel, method, header):
    metadata = [] if header is None else [("authorization", header)]
    refusal = failure(OpenCall(channel, method, metadata=metadata).reply)
    assert refusal.code() is grpc.StatusCode.UNAUTHENTICATED


def test_health_needs_no_token(channel):
    reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert reply.status == reply.SERVING


def test_the_client_proves_itself_on_every_rpc(secure, secrets, small_frames, short_pass):
    frame, (recording, samples) = small_frames[0].frame, short_pass
    with connect(secure, secrets, token="s3cret") as client:
        assert client.receive(frame).locked
        assert next(client.receive_many([frame])).locked
        assert next(client.receive_stream([samples], recording.link)).locked
    with connect(secure, secrets, token="guessed") as client:
        with pytest.raises(AuthenticationError):
            client.receive(frame)
        with pytest.raises(AuthenticationError):
            next(client.receive_many([frame]))
        with pytest.raises(AuthenticationError):
            next(client.receive_stream([samples], recording.link))
    assert not any(token in secure.log_file.read_text() for token in ("s3cret", "guessed"))


def test_the_client_checks_the_server(secure, secrets, small_frames, tmp_path):
    for wrong in ({"server_name": "other.test"}, {"ca_file": issue(tmp_path) / "ca.crt"}):
        client = connect(secure, secrets, token="s3cret", **wrong)
        with client, pytest.raises(UnavailableError):
            client.receive(small_frames[0].frame)


def test_the_command_line_takes_the_same_files(secure, secrets, monkeypatch):
    flags = f"--server {secure.address} --server-name {NAME} --ca-file ca.crt --token-file token"
    sizes = "--chips-per-bit 64 --bit-count 50 --user-count 2 --rank 1 --duration 0.1 --json"
    monkeypatch.chdir(secrets)
    assert json.loads(run(f"load {flags} {sizes}").stdout)["decoded"] > 0


def test_tokens_and_certificates_rotate_under_a_running_client(secure, secrets, small_frames):
    frame, token = small_frames[0].frame, secrets / "token"
    with connect(secure, secrets, token_file=token) as old:
        assert old.receive(frame).locked

        trustme.CA().private_key_pem.write_to_path(secrets / "tls.key")  # half of a rotation
        with connect(secure, secrets, token="s3cret") as client:
            assert client.receive(frame).locked

        issue(secrets)
        token.write_text("fresh\n")
        assert old.receive(frame).locked
        with connect(secure, secrets, token="fresh") as client:
            assert client.receive(frame).locked
        with connect(secure, secrets, token="s3cret") as client:
            with pytest.raises(AuthenticationError):
                client.receive(frame)
            token.write_text("")
            with pytest.raises(AuthenticationError):
                client.receive(frame)
            token.write_text("s3cret\n")
            assert client.receive(frame).locked


def test_mutual_tls_admits_only_its_own_clients(small_frames, tmp_path):
    ours, friend, stranger = (issue(tmp_path / name) for name in ("ours", "friend", "stranger"))
    pair = {"tls_cert_file": ours / "tls.crt", "tls_key_file": ours / "tls.key"}
    friendly, strange = (
        {"cert_file": who / "tls.crt", "key_file": who / "tls.key"} for who in (friend, stranger)
    )
    with ForkedServer(workers=1, client_ca_file=friend / "ca.crt", **pair) as server:
        with connect(server, ours, **friendly) as client:
            assert client.receive(small_frames[0].frame).locked
        for client in (connect(server, ours), connect(server, ours, **strange)):
            with client, pytest.raises(UnavailableError):
                client.receive(small_frames[0].frame)


def test_a_key_that_does_not_fit_is_named(tmp_path):
    one, other = issue(tmp_path / "one"), issue(tmp_path / "other")
    with pytest.raises(ValueError, match="its own unencrypted key"):
        Certificates(one / "tls.crt", other / "tls.key", None)


def test_a_token_is_never_sent_abroad_in_plain_text_nor_shown():
    credentials = Credentials(token="s3cret")
    assert "s3cret" not in repr(credentials)
    with pytest.raises(ValueError, match="plain text"):
        credentials.for_channel(Address(NAME, 50051))
