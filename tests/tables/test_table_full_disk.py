"""Writes that run out of room, at each of the files that a commit makes: they say so, and change nothing."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import table_ledger as ledger
from table_audit import audit
from table_support import Warehouse

PAGE = 4096
DISK_BYTES = 4 << 20


def squeeze(lake, kinds, attempt, words):
    """Runs each kind of statement with more and more room, until it succeeds. `attempt` takes its SQL and a step."""
    state = ledger.create(lake, 3)
    for n, kind in enumerate(kinds, 1):
        (sql, after), files, location = ledger.statements(state, n)[kind], lake.files(), lake.metadata_location()
        step = 0
        while (done := attempt(sql, step)).returncode:
            assert done.returncode == 1, (kind, step, done)
            assert any(word in done.stderr for word in words), (kind, step, done.stderr)
            assert lake.metadata_location() == location, (kind, step, done.stderr)
            # An I/O error within SQLite's own commit leaves its outcome in doubt, so then the files must stay.
            assert (lake.files() != files) == ("unknown" in done.stderr), (kind, step, done.stderr)
            files = lake.files()
            step += 1
        assert step > 2, kind
        state = ledger.read(lake)
        assert state == after
    audit(lake.table())


def test_a_limit_on_the_size_of_files(lake):
    def attempt(sql, step):
        limit = 256 * 2**step - 256
        # Python ignores SIGXFSZ, and so will the child: its write fails instead, as on a full disk.
        options = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))}
        return lake.run(sql, restore_signals=False, **options)

    squeeze(lake, ["delete", "merge", "optimize"], attempt, ["File too large", "disk I/O error"])


def fill_a_disk(binary, disk):
    """Runs where `disk` is a small file system of its own."""
    lake, ballast = Warehouse(binary, disk / "lake"), disk / "ballast"

    def attempt(sql, step):
        room = os.statvfs(disk)
        ballast.write_bytes(bytes(room.f_bavail * room.f_frsize - 2 * PAGE * step))
        try:
            return lake.run(sql)
        finally:
            ballast.unlink()

    squeeze(lake, ["update"], attempt, ["No space left", "disk is full"])


def test_a_full_file_system(binary, tmp_path):
    mount = f'mount -t tmpfs -o size={DISK_BYTES} tmpfs "$0" && exec "$@"'
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    if not shutil.which("unshare") or subprocess.run([*private, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot mount a file system in a namespace of its own")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [*private, sys.executable, __file__, binary, tmp_path], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    fill_a_disk(sys.argv[1], Path(sys.argv[2]))
