"""What the tests that drive the binary share: its path, an environment of their own, SeaweedFS and a proxy for it."""

import os
import shutil
from pathlib import Path

import pytest

import proxy as proxies
import seaweed as seaweeds

CLOUD_VARIABLES = ("AWS_", "AZURE_", "GOOGLE_", "PYICEBERG_")


@pytest.fixture(scope="session", autouse=True)
def no_cloud(tmp_path_factory):
    """Keeps every test from the developer's own credentials and catalogs, and from an instance's metadata service."""
    nowhere = tmp_path_factory.mktemp("no-cloud")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(CLOUD_VARIABLES)]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", str(nowhere / "config"))
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(nowhere / "credentials"))
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        yield


@pytest.fixture(scope="session")
def binary():
    """The path of `nilas`."""
    return str(Path(os.environ["NILAS"]).resolve())


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory, no_cloud):
    """One SeaweedFS for all tests, with the bucket `data`. Each test keeps to keys or buckets of its own."""
    folder = tmp_path_factory.mktemp("seaweed")
    with seaweeds.running(folder) as server:
        yield server
    shutil.rmtree(folder)


@pytest.fixture
def proxy(seaweed):
    """A proxy for SeaweedFS's S3 service that records, delays and breaks requests."""
    with proxies.running(seaweed.port) as running:
        yield running
