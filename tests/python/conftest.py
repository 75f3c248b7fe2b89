import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import nilas


@pytest.fixture
def orders():
    return Path(__file__).parents[2] / "examples/orders"


@pytest.fixture
def db(orders):
    with nilas.connect(threads=2, configured_catalogs=False) as connection:
        connection.register("orders", orders)
        yield connection


@pytest.fixture
def run_script():
    """Runs Python source in a process of its own, and returns the lines that it prints."""

    def run(source, *arguments):
        command = [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    return run
