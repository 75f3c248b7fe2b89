"""Seeded random statements against a model: nilas reads after each, PyIceberg and DuckDB after every few."""

import os

import pytest
from table_audit import audit, check_no_strays
from table_support import EFFORT, tuples

from binary import MismatchError
from write_model import SERIAL, WRITTEN
from write_sequence import CASES, Case, Run, check_rows

SEEDS = [int(os.environ["NILAS_TEST_SEED"])] if "NILAS_TEST_SEED" in os.environ else range(len(CASES) * EFFORT)
ROUNDS, STEPS_A_ROUND = 5, 6


@pytest.mark.parametrize("seed", SEEDS, ids=lambda seed: f"{seed}-{CASES[seed % len(CASES)]}")
def test_every_reader_finds_the_models_rows(lake, duck, seed):
    run = Run(lake.command, "default.t", CASES[seed % len(CASES)], seed)
    try:
        for _ in range(ROUNDS):
            run.advance(STEPS_A_ROUND)
            table, rows, keys = lake.table(), run.model.rows, list(run.model.columns)
            check_rows("PyIceberg", tuples(table.scan().to_arrow()), rows, keys)
            check_rows("DuckDB", tuples(lake.by_duckdb(duck)), rows, keys)
            audit(table)
            check_no_strays(lake, table)
        run.check_refs()
    finally:
        print(f"NILAS_TEST_SEED={seed}", *run.log, sep="\n")


@pytest.mark.parametrize(
    ("tamper", "words"),
    [({"s": "other"}, "missing"), ({SERIAL: -1}, "should not have the id"), ({WRITTEN: 1}, "sequence numbers")],
)
def test_the_model_notices_a_wrong_value_id_or_sequence_number(lake, tamper, words):
    run = Run(lake.command, "default.t", Case(3), seed=0)
    run.advance(2)
    run.model.rows[0] = run.model.rows[0] | tamper
    with pytest.raises(MismatchError, match=words):
        run.check()
