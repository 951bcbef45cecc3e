"""The image, a control plane and releases on it. `.ci/deployment` prepares and runs these tests."""

import itertools
import os

import pytest

from .cluster import Release, control_plane
from .containers import Image, Pod
from .processes import run


@pytest.fixture(scope="session", autouse=True)
def _private_network():
    """Servers here take fixed ports, and the chart's takes every interface."""
    if "IMAGE_ROOT" not in os.environ or run(
        "ip", "-oneline", "address", "show", "scope", "global"
    ):
        pytest.exit("run these tests with .ci/deployment", returncode=2)


@pytest.fixture(scope="session")
def image():
    return Image(os.environ["IMAGE_ROOT"], os.environ["IMAGE_DESCRIPTION"])


@pytest.fixture(scope="session")
def new_release(tmp_path_factory):
    numbers = itertools.count()
    with control_plane(tmp_path_factory.mktemp("cluster")) as env:
        yield lambda: Release(env, f"ground-{next(numbers)}")


@pytest.fixture
def release(new_release):
    """A release that is not installed yet."""
    return new_release()


@pytest.fixture(scope="session")
def new_pod(image, tmp_path_factory):
    """Makes one of a release's pods runnable: a server, unless given another manifest."""

    def make(release, manifest=None):
        folder = tmp_path_factory.mktemp("pod")
        return Pod(release, manifest or release.server_pod(), image, folder)

    return make
