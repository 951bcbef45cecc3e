"""The image alone, as `docker run --read-only` would run it."""

import json
import tomllib

import pytest

from .cluster import REPOSITORY
from .containers import scratch
from .processes import CommandError


@pytest.fixture
def tmp(tmp_path):
    return {"/tmp": (scratch(tmp_path / "tmp"), "rw")}


def test_it_does_not_run_as_root(image):
    user, group = map(int, image.config["User"].split(":"))  # the kubelet can check only numbers
    assert user > 0
    assert group > 0


def test_it_holds_locked_packages_and_no_development_tools(image):
    lock = tomllib.loads((REPOSITORY / "uv.lock").read_text())
    locked = {f"{each['name'].replace('-', '_')}-{each['version']}" for each in lock["package"]}
    installed = {path.stem.lower() for path in image.root.glob("opt/unjam/lib/*/*/*.dist-info")}
    assert installed <= locked
    names = {package.partition("-")[0] for package in installed}
    assert {"unjam", "grpcio", "numba"} <= names
    assert not names & {"pytest", "mypy", "uv"}


def test_it_refuses_to_serve_without_credentials(image, tmp):
    with pytest.raises(CommandError, match="open to other machines"):
        image.run(mounts=tmp)


def test_it_uses_the_kernels_that_were_built_with_it(image, tmp):
    log = image.run("demo", "--json", env={"NUMBA_DEBUG_CACHE": 1}, mounts=tmp)
    assert "data loaded" in log
    assert "data saved" not in log


def test_it_compiles_once_on_another_cpu(image, tmp):
    env = {"NUMBA_DEBUG_CACHE": 1, "NUMBA_CPU_NAME": "generic"}
    first, restarted = (image.run("demo", "--json", env=env, mounts=tmp) for _ in range(2))
    assert "data loaded" not in first
    assert "data loaded" in restarted
    assert "data saved" not in restarted


def test_it_decodes_with_nothing_writable(image):
    report = json.loads(image.run("demo", "--json"))
    assert report["receivers"]["auto"]["locked"]
    assert report["receivers"]["auto"]["bit_errors"] < report["bits"] / 100
