import dataclasses
import subprocess
import sys

import pytest
from server_process import UNJAM
from typer.main import get_command

from unjam_cli.main import app
from unjam_service.settings import Settings


def error_of(*arguments):
    done = subprocess.run([UNJAM, "serve", *arguments], capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    return line


def test_a_port_in_use_is_one_clear_line(server):
    line = error_of("--listen", server.address, "--http-listen", "127.0.0.1:0")
    assert f"--listen: cannot listen on {server.address}; the port is in use" in line
    line = error_of("--listen", "127.0.0.1:0", "--http-listen", server.http_address)
    assert "--http-listen: cannot listen" in line


def test_a_bad_setting_is_one_clear_line():
    assert error_of("--workers", "0") == "unjam: error: --workers: is 0; give at least 1"


@pytest.mark.parametrize(
    ("given", "allowed"),
    [
        ([], False),
        (["token_file"], False),
        (["tls_cert_file", "tls_key_file"], False),
        (["tls_cert_file", "tls_key_file", "token_file"], True),
        (["tls_cert_file", "tls_key_file", "client_ca_file"], True),
        (["insecure"], True),
    ],
)
def test_beyond_loopback_needs_tls_and_authentication(given, allowed):
    fields = {"listen": "0.0.0.0:50051", **dict.fromkeys(given, True)}
    if allowed:
        assert Settings(**fields).listen == "0.0.0.0:50051"
    else:
        with pytest.raises(ValueError, match="open to other machines"):
            Settings(**fields)


def test_every_setting_is_a_flag_and_a_variable():
    options = {option.name: option for option in get_command(app).commands["serve"].params}
    for field in dataclasses.fields(Settings):
        assert options[field.name].opts == ["--" + field.name.replace("_", "-")]
        assert options[field.name].envvar == "UNJAM_" + field.name.upper()
        assert options[field.name].default == field.default


def test_help_does_not_load_the_receiver():
    probe = "import sys, unjam_cli.main; print({'numpy', 'grpc', 'unjam'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "set()\n"
