"""The chart's pods, run from the image, and clients that connect as the notes say."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme

from unjam_client import Client, Credentials, ServiceError

from .processes import PATIENCE, eventually, run

ADDRESS = "127.0.0.1:50051"


def follow_notes(release, folder):
    """The report of the notes' first `unjam load`. Loopback stands in for the port-forward."""
    lines = [line.strip() for line in release.helm("get", "notes", "unjam").splitlines()]
    saves = [line for line in lines if "get secret" in line]
    load = next(line for line in lines if line.startswith("unjam load"))
    script = "\n".join([*saves, f"{load} --duration 1 --json"])
    return json.loads(run("bash", "-eo", "pipefail", "-c", script, cwd=folder, env=release.env))


def helm_test(release, new_pod):
    """Run `helm test`, and do a kubelet's part for the pod that it waits on."""
    with ThreadPoolExecutor() as pool:
        testing = pool.submit(release.helm, "test", "unjam")
        manifest = eventually(lambda: release.get("pod/unjam-test"))
        phase = "Failed"
        try:
            output = run(*new_pod(release, manifest).command)
            phase = "Succeeded"
        finally:
            status = json.dumps({"status": {"phase": phase}})
            release.kubectl("patch", "pod/unjam-test", "--subresource=status", "--patch", status)
        assert "Succeeded" in testing.result()
    assert "(0 wrong bits, 0 frames not locked)" in output


def assert_decoded(report):
    assert report["decoded"] == report["sent"] > 0
    assert report["ber"] < 1e-3


def decodes(simulation, **credentials):
    """Whether a client with these credentials gets the right bits."""
    try:
        with Client(ADDRESS, Credentials(**credentials)) as client:
            return (client.receive(simulation.frame).bits == simulation.bits).all()
    except ServiceError:
        return False


def key_pair(certificate):
    return {
        "tls.crt": certificate.cert_chain_pems[0].bytes().decode(),
        "tls.key": certificate.private_key_pem.bytes().decode(),
    }


def test_a_plain_install_is_secure_and_serves(release, new_pod, small_frames, tmp_path):
    release.apply()
    with new_pod(release).running() as pod:
        assert pod.passes("readinessProbe")
        assert pod.passes("livenessProbe")
        assert_decoded(follow_notes(release, tmp_path))
        helm_test(release, new_pod)

        tls = {"ca_file": tmp_path / "ca.crt", "server_name": "unjam"}
        token = (tmp_path / "token").read_text()
        assert decodes(small_frames[0], **tls, token=token)
        assert not decodes(small_frames[0], **tls, token="wrong")
        assert not decodes(small_frames[0], **tls)
        assert not decodes(small_frames[0], token=token)


def test_credentials_rotate_with_no_restart(release, new_pod, small_frames, tmp_path):
    release.apply()
    (tmp_path / "ca.crt").write_text(release.secret("unjam-tls")["ca.crt"])
    tls = {"ca_file": tmp_path / "ca.crt", "server_name": "unjam"}
    old = release.secret("unjam-token")["token"]
    with new_pod(release).running() as pod:
        release.set_tokens("new", old)
        release.kubectl("delete", "secret/unjam-tls")
        release.apply()
        pod.sync_secrets()
        assert decodes(small_frames[0], **tls, token=old)
        assert decodes(small_frames[0], **tls, token="new")
        assert "certificates rotated" in pod.log_file.read_text()

        release.set_tokens("new")
        pod.sync_secrets()
        assert not decodes(small_frames[0], **tls, token=old)


@pytest.mark.parametrize("token", [{"existingSecret": "tokens"}, {"enabled": False}])
def test_existing_secrets_and_mutual_tls(release, new_pod, small_frames, tmp_path, token):
    servers, clients = trustme.CA(), trustme.CA()
    root = {"root.pem": servers.cert_pem.bytes().decode()}
    release.create_secret("server", key_pair(servers.issue_cert("receiver.example")) | root)
    release.create_secret("clients", {"ca.crt": clients.cert_pem.bytes().decode()})
    release.create_secret("client", key_pair(clients.issue_cert("station.example")))
    release.create_secret("tokens", {"token": "first\nsecond\n"})
    release.apply(
        tls={"existingSecret": "server", "caKey": "root.pem", "serverName": "receiver.example"},
        auth={"token": token, "clientCaSecret": "clients", "clientCertSecret": "client"},
    )
    assert not release.get("secrets", "--selector=app.kubernetes.io/name=unjam")["items"]
    with new_pod(release).running():
        assert_decoded(follow_notes(release, tmp_path))
        helm_test(release, new_pod)
        tls = {"ca_file": tmp_path / "ca.crt", "server_name": "receiver.example"}
        assert not decodes(small_frames[0], **tls, token="first")


def test_insecure_serves_plain_text(release, new_pod, tmp_path):
    release.apply(insecure=True)
    with new_pod(release).running():
        assert_decoded(follow_notes(release, tmp_path))
        helm_test(release, new_pod)


def test_sigterm_drains_and_exits_cleanly(release, new_pod):
    release.apply()
    with new_pod(release).running() as pod:
        signalled = time.monotonic()
        pod.signal(signal.SIGTERM)
        assert pod.process.wait(PATIENCE) == 0
        assert time.monotonic() - signalled >= 5  # server.drainDelay
    events = [json.loads(line)["event"] for line in pod.log_file.read_text().splitlines()]
    assert events == ["ready", "unready", "stopped"]
