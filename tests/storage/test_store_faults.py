"""Through a proxy that breaks requests: the right answer or a clear error, never a wrong one."""

import os
import pty
import random
import re
import signal
import subprocess
import threading
import time
from collections import Counter

import numpy as np
import pytest
from storage_support import TIMEOUT_S, parquet, put

from proxy import Fault

PASSING = [Fault.ERROR_500, Fault.ERROR_503, Fault.RESET, Fault.LOST_ANSWER, Fault.SHORT_BODY]
TOTALS = "SELECT count(*), sum(id), sum(cents) FROM '{}'"
EFFORT = int(os.environ.get("NILAS_TEST_EFFORT", "1"))


@pytest.mark.parametrize("fault", [*PASSING, Fault.SHORTENED_BODY])
def test_each_request_may_fail_twice(nilas, proxy, changed, fault):
    seen = Counter()

    def twice(request):
        key = request.target, request.headers.get("range")
        seen[key] += 1
        # Nothing but its own syntax shows that a listing is cut short.
        return fault if seen[key] <= 2 and (key[1] or fault is not Fault.SHORTENED_BODY) else None

    proxy.fault = twice
    assert nilas.rows(TOTALS.format(changed.url)) == nilas.rows(TOTALS.format(changed.local))
    assert max(seen.values()) >= 3


@pytest.mark.parametrize("seed", range(4 * EFFORT))
def test_random_faults_never_change_an_answer(nilas, proxy, changed, sales, seed):
    rng, faults = random.Random(seed), PASSING + [Fault.SHORTENED_BODY] * (seed % 2)
    proxy.fault = lambda _: rng.choice(faults) if rng.random() < 0.2 else None
    cases = {
        TOTALS.format(changed.url): nilas.rows(TOTALS.format(changed.local)),
        f"SELECT count(*), sum(id) FROM '{sales.location()}'": ["290,44805"],
    }
    for sql, expected in cases.items():
        done = nilas.run(sql)
        if done.returncode and Fault.SHORTENED_BODY in faults:
            assert "cannot read 's3://data/" in done.stderr
        else:
            assert done.stdout.splitlines()[1:] == expected, done.stderr


def test_a_lasting_failure_names_the_object(nilas, proxy, changed):
    """Each run breaks one file of the table in one way, and tells the proxy which by the region that it signs for."""
    files = sorted(file for file in changed.local.rglob("*") if file.is_file())
    kinds = ["version-hint", ".metadata.json", "snap-1023", "-m0.avro", ".puffin", ".parquet"]
    targets = [next(file.name for file in files if kind in file.name) for kind in kinds]
    cases = list(zip(targets, [*PASSING, Fault.SHORTENED_BODY], strict=True))

    def breaks(request):
        name, fault = cases[int(request.headers["authorization"].split("/")[2])]
        return fault if name in request.target else None

    proxy.fault = breaks
    commands = (nilas.using(properties={"s3.region": str(n)}).command(TOTALS.format(changed.url)) for n in range(6))
    runs = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for command in commands
    ]
    for (name, _), run in zip(cases, runs, strict=True):
        out, error = run.communicate(timeout=TIMEOUT_S)
        assert (run.returncode, out) == (1, "")
        assert f"{name}': " in error
        assert "after 10 attempts" in error


def test_a_silent_server_times_out(nilas, proxy, events):
    proxy.fault = lambda request: Fault.STALL if "events" in request.target and "range" in request.headers else None
    error = nilas.using(properties={"s3.request-timeout": "0.5"}).error(f"FROM '{events.url}'")
    assert f"'{events.url}': the server was silent for 500ms, after 3 attempts" in error


@pytest.mark.parametrize(
    ("sql", "stalled"),
    [
        ("SELECT sum(number) FROM 's3://data/events.parquet'", "GET /data/events.parquet bytes=[0-9]"),
        ("SELECT status, sum(cents) FROM 's3://data/changed' GROUP BY 1", "m0.avro"),
    ],
)
def test_a_cancelled_query_ends_its_requests(nilas, proxy, events, changed, sql, stalled):
    waiting = threading.Event()

    def stall(request):
        if re.search(stalled, f"{request.method} {request.target} {request.headers.get('range')}"):
            waiting.set()
            return Fault.STALL
        return None

    proxy.fault, (keyboard, terminal) = stall, pty.openpty()
    command = nilas.using("--threads=1", properties={"s3.request-timeout": "3600"}).command("")[:-2]
    environment = os.environ | {"NILAS_HISTORY": "", "TERM": "dumb"}
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=subprocess.PIPE, env=environment) as shell:
        try:
            os.write(keyboard, f"{sql};\n".encode())
            assert waiting.wait(TIMEOUT_S)
            shell.send_signal(signal.SIGINT)
            assert any(b"cancelled" in line for line in shell.stderr)
            deadline = time.monotonic() + TIMEOUT_S
            while proxy.under_way and time.monotonic() < deadline:
                time.sleep(0.01)
            assert (proxy.under_way, shell.poll()) == (0, None)
        finally:
            shell.kill()
            os.close(keyboard)
            os.close(terminal)


def test_a_scan_that_waits_holds_up_no_other(nilas, proxy, events, changed):
    proxy.fault = lambda request: Fault.STALL if re.match("bytes=[0-9]", request.headers.get("range", "")) else None
    stalled, local = f"SELECT max(number) FROM '{events.url}'", f"SELECT max(id) FROM '{changed.local}'"
    patient = nilas.using("--threads=1", properties={"s3.request-timeout": "3600"})
    assert patient.rows(f"FROM ({stalled} UNION ALL {local}) LIMIT 1") == nilas.rows(local)


@pytest.mark.parametrize("rows", [100_000, 10])
def test_an_object_that_changes_while_it_is_read_is_an_error(nilas, seaweed, proxy, rows):
    def file(value, rows):
        return {"changing.parquet": parquet({"n": np.full(rows, value)}, compression="none", use_dictionary=False)}

    def replace_before_columns(request):
        if request.headers.get("range", "").startswith("bytes=4-"):
            put(seaweed, file(2, rows))

    put(seaweed, file(1, 100_000))
    proxy.fault = replace_before_columns
    error = nilas.error("SELECT sum(n) FROM 's3://data/changing.parquet'")
    assert "'s3://data/changing.parquet'" in error
    assert "it changed while it was read" in error


def test_an_upload_outlasts_faults(nilas, proxy, events):
    seen = Counter()

    def twice(request):
        seen[request.method, request.target] += 1
        faults = {1: Fault.ERROR_503, 2: Fault.RESET}
        return faults.get(seen[request.method, request.target]) if request.method in ("PUT", "POST") else None

    proxy.fault = twice
    nilas.output(f"COPY (SELECT *, number * 3 AS more FROM '{events.url}') TO 's3://data/retried.parquet'")
    assert nilas.rows("SELECT count(*), sum(number) FROM 's3://data/retried.parquet'") == [
        f"{events.rows},{events.total}"
    ]
