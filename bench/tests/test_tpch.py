"""The binary named by NILAS gives DuckDB's answers to the 22 TPC-H queries, whatever its settings."""

import csv
import io
import os
import subprocess

import pytest

import engines
import workloads
from measure import same_rows

# Scale factor 0.02: 120,000 line items, and an answer to every query.
SHRINK = 500
NILAS = os.environ.get("NILAS", "target/debug/nilas")


def run(script, *options):
    command = [NILAS, "--format", "csv", "--threads", "2", *options, "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    _, *rows = csv.reader(io.StringIO(done.stdout))
    return [tuple(value or None for value in row or [""]) for row in rows]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    queries = workloads.tpch(tmp_path_factory.mktemp("tpch"), SHRINK)
    return {query.name: (query, engines.duckdb(engines.Job(query.table, query.sql, 1, "")).rows) for query in queries}


@pytest.fixture(scope="module")
def settings():
    switches = run("SELECT name FROM information_schema.df_settings WHERE name LIKE 'nilas.%' AND value = 'true'")
    assert ("nilas.join_order",) in switches
    return {
        "shortcuts on": ("", []),
        "shortcuts off": ("".join(f"SET {name} = false;" for (name,) in switches), []),
        "little memory": ("", ["--memory-limit", "16M"]),
    }


@pytest.mark.parametrize("mode", ["shortcuts on", "shortcuts off", "little memory"])
@pytest.mark.parametrize("number", range(1, 23))
def test_the_answer_is_duckdbs(cases, settings, number, mode):
    (query, expected), (prelude, options) = cases[f"q{number}"], settings[mode]
    assert any(any(row) for row in expected)
    tables = [f"--table={name}={path}" for name, path in query.table.items()]
    found = run(prelude + query.sql, *tables, *options)
    assert len(found) == len(expected)
    for row, wanted in zip(found, expected, strict=True):
        assert same_rows([row], [wanted], query.ratios), (row, wanted)


def test_only_quotients_may_differ_and_only_in_their_last_digits():
    expected = [("a", "0.3333333333"), ("b", None)]
    assert same_rows([("b", None), ("a", "0.333333")], expected, (1,))
    assert not same_rows([("b", None), ("a", "0.333333")], expected)
    assert not same_rows([("b", None), ("a", "0.3333")], expected, (1,))
    assert not same_rows([("a", None), ("b", "0.333333")], expected, (1,))
