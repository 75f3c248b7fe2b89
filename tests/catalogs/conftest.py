import csv
import io
import os
import subprocess
from pathlib import Path

import pytest
from catalog_support import make_certificates, running_postgres


class User:
    """Runs the binary from an empty folder, with an empty home."""

    def __init__(self, binary, folder):
        self.binary, self.home, self.folder = binary, folder / "home", folder / "current"
        self.home.mkdir()
        self.folder.mkdir()
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PG", "REQUESTS_"))}
        self.environment = inherited | {"HOME": str(self.home)}

    def configure(self, top="", **catalogs):
        lines = [top, "catalog:"]
        for name, properties in catalogs.items():
            lines += [f"  {name}:", *(f"    {key}: {value}" for key, value in properties.items())]
        (self.home / ".pyiceberg.yaml").write_text("\n".join(lines))

    def run(self, sql, *flags, **variables):
        command, environment = [self.binary, "--format", "csv", *flags, "-c", sql], self.environment | variables
        return subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=120)

    def rows(self, sql, *flags, **variables):
        done = self.run(sql, *flags, **variables)
        assert done.returncode == 0, done.stderr
        return list(csv.reader(io.StringIO(done.stdout)))[1:]

    def error(self, sql, *flags, **variables):
        done = self.run(sql, *flags, **variables)
        assert (done.returncode, done.stdout) == (1, ""), done.stderr
        return done.stderr


@pytest.fixture
def user(binary, tmp_path):
    return User(binary, tmp_path)


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    subprocess.run([Path(__file__).parents[2] / "scripts/install-missing", "postgresql"], check=True)
    folder = tmp_path_factory.mktemp("certificates")
    make_certificates(folder)
    return folder


@pytest.fixture(scope="session")
def postgres(certificates):
    with running_postgres(certificates) as server:
        yield server
