"""Runs SeaweedFS on loopback: a real S3 server and Iceberg REST catalog for tests and benchmarks."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
KEY_ID = "test-key-id"
SECRET = "test-secret-0f3a9c"
REGION = "us-east-1"
# An ordinary bucket that every server starts with.
BUCKET = "data"
START_TIMEOUT_S = 120
SERVICES = ("master", "volume", "filer", "s3")
# Each bucket claims several volumes, which take no room until they are written.
VOLUMES = 1000
VOLUME_MB = 256


@dataclass(frozen=True)
class Seaweed:
    """A running server."""

    binary: str
    master: str
    port: int
    catalog_uri: str

    @property
    def endpoint(self) -> str:
        """The URL of its S3 service."""
        return f"http://{HOST}:{self.port}"

    def properties(self, endpoint: str | None = None) -> dict[str, str]:
        """PyIceberg's storage properties for it, or for a proxy at `endpoint`."""
        keys = {"s3.access-key-id": KEY_ID, "s3.secret-access-key": SECRET}
        return {"s3.endpoint": endpoint or self.endpoint, "s3.region": REGION, **keys}

    def environment(self, endpoint: str | None = None) -> dict[str, str]:
        """The same as variables of AWS's tools."""
        keys = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_EC2_METADATA_DISABLED": "true"}
        return {"AWS_ENDPOINT_URL": endpoint or self.endpoint, "AWS_REGION": REGION, **keys}

    def client(self) -> Any:
        """A boto3 client."""
        import boto3

        keys = {"aws_access_key_id": KEY_ID, "aws_secret_access_key": SECRET}
        return boto3.client("s3", endpoint_url=self.endpoint, region_name=REGION, **keys)

    def shell(self, command: str) -> str:
        """Runs a command of `weed shell`."""
        call = [self.binary, "shell", f"-master={self.master}"]
        return subprocess.run(call, input=command, capture_output=True, text=True, check=True, timeout=60).stdout

    def table_bucket(self, name: str) -> dict[str, str]:
        """Makes a bucket for the REST catalog, and gives PyIceberg's properties for that catalog."""
        self.shell(f"s3tables.bucket -create -name {name} -account 000000000000")
        catalog = {"type": "rest", "uri": self.catalog_uri, "warehouse": f"s3://{name}/", "prefix": name}
        signing = {"rest.sigv4-enabled": "true", "rest.signing-name": "s3", "rest.signing-region": REGION}
        keys = {"client.access-key-id": KEY_ID, "client.secret-access-key": SECRET, "client.region": REGION}
        return catalog | signing | keys | self.properties()


def free_ports(count: int) -> list[int]:
    """Ports that nothing uses now."""
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def wait_until_ready(server: Seaweed, process: subprocess.Popen[bytes], log: Path) -> None:
    """Waits until the catalog listens and an object can be written."""
    deadline = time.monotonic() + START_TIMEOUT_S
    for port in (server.port, int(server.catalog_uri.rpartition(":")[2])):
        while True:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, port)) == 0:
                    break
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.05)
    client = server.client()
    if all(bucket["Name"] != BUCKET for bucket in client.list_buckets()["Buckets"]):
        client.create_bucket(Bucket=BUCKET)
    client.put_object(Bucket=BUCKET, Key="ready", Body=b"ready")


@contextmanager
def running(folder: Path) -> Iterator[Seaweed]:
    """A server that keeps its data in `folder`, on free ports. It is installed first if it is missing."""
    installer = Path(__file__).parent.parent / "scripts/install-seaweedfs"
    binary = subprocess.run([installer], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
    flags = [f"{service}.port{kind}" for service in SERVICES for kind in ("", ".grpc")] + ["s3.port.iceberg"]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    master = f"{HOST}:{ports['master.port']}.{ports['master.port.grpc']}"
    server = Seaweed(binary, master, ports["s3.port"], f"http://{HOST}:{ports['s3.port.iceberg']}")
    # `weed mini` would open its admin ports on every address.
    command = [binary, "server", "-s3", f"-dir={folder}", f"-ip={HOST}", f"-ip.bind={HOST}", "-master.telemetry=false"]
    command += ["-master.peers=none", f"-volume.max={VOLUMES}", f"-master.volumeSizeLimitMB={VOLUME_MB}"]
    command += [f"-{flag}={port}" for flag, port in ports.items()]
    folder.mkdir(parents=True, exist_ok=True)
    log, environment = folder / "log", {"PATH": os.environ["PATH"], "HOME": str(folder), **server.environment()}
    with log.open("wb") as out, subprocess.Popen(command, cwd=folder, env=environment, stdout=out, stderr=out) as weed:
        try:
            wait_until_ready(server, weed, log)
            yield server
        finally:
            weed.kill()
