"""What the Flight SQL JDBC driver gets, over TLS and with credentials. JdbcTour.java makes the calls."""

import subprocess
from pathlib import Path

import pytest
import trustme
from flight_calls import NILAS

from serving import PATIENCE_S, Server, environment, java

ANSWERS = {
    "product": "nilas true true",
    "getters that throw": "[]",
    "catalogs": "lake; nilas",
    "schemas": "lake|sales; lake|sales.eu; nilas|public",
    "tables": "k_nds; kinds",
    "columns": "huge|DECIMAL|0; price|DECIMAL|2; name|VARCHAR|null",
    "nested schema": "towns|town",
    "keys": "",
    "integers": "1, 0, 0",
    "text": "1, 0",
    "decimal": "1",
    "date": "1",
    "time": "1, 0",
    "timestamp": "1",
    "several": "any|1",
    "values": "1|200|18446744073709551615|12.50|Zoë's text, too long to lie in a view|00ff|2024-02-29|12:30:15.250"
    '|2024-02-29 12:30:15.25|true|[a, null]|{"x":1.5,"label":"p"}|{"k":"v"}; ' + "|".join(["null"] * 13),
    "many rows": str(len("; ".join(map(str, range(50_000))))),
    "no rows": "",
    "columns of no rows": "name",
    "precision": "9",
    "one statement for many queries": "78",
    "commands": "false 0 1|2|5",
    "after a cancel": "1",
    "catalog option": "Oslo",
}
ERRORS = {
    "wrong password": "UNAUTHENTICATED",
    "no password": "needs a token or a password",
    "bad query": "no table named 'nowhere'",
    "another client's view": "no table named 'a'",
}


@pytest.fixture(scope="module")
def tour(tmp_path_factory, shared_flags):
    folder, authority = tmp_path_factory.mktemp("jdbc"), trustme.CA()
    identity, roots = folder / "identity.pem", folder / "roots.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(identity)
    authority.cert_pem.write_to_path(roots)
    flags = [*shared_flags, "--tls-cert", identity, "--tls-key", identity, "--max-statements", 5, "--max-queries", 1]
    with Server(NILAS, *flags, NILAS_PASSWORD="word", NILAS_TOKEN="token") as server:
        command = java(Path(__file__).with_name("JdbcTour.java"), server.port, roots)
        quick_start = environment(JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        done = subprocess.run(command, capture_output=True, encoding="utf-8", env=quick_start, timeout=3 * PATIENCE_S)
    assert done.returncode == 0, done.stderr[-3000:]
    return dict(line.split("\t") for line in done.stdout.splitlines())


def test_every_step_is_checked(tour):
    assert set(tour) == {*ANSWERS, *ERRORS}


@pytest.mark.parametrize("step", ANSWERS)
def test_answer(tour, step):
    assert tour[step] == ANSWERS[step]


@pytest.mark.parametrize("step", ERRORS)
def test_error(tour, step):
    assert tour[step].startswith("error: ")
    assert ERRORS[step] in tour[step]
