"""Spark reads the tables that nilas writes with random statements, and then the two take turns writing tables.

They share one SQLite catalog. After every turn each engine must read the model's rows, and the same row lineage.
"""

import argparse
import datetime as dt
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import binary
from spark_session import shared_catalog, start_spark
from write_sequence import CASES, Case, Run, check_rows

TURN_CASES = [Case(2, ("day(ts)",)), Case(3, ("bucket(3, id)",)), Case(3, copy_on_write=True)]
STEPS_BETWEEN_READS = 6


def check_with_spark(spark: Any, run: Run) -> None:
    """Has Spark read the table's main branch, and its other refs."""
    model, keys = run.model, list(run.model.columns)
    lineage = ", _row_id, _last_updated_sequence_number" * run.has_lineage
    found = spark.sql(f"SELECT *{lineage} FROM {model.name}").collect()
    if run.has_lineage:
        check_rows("Spark", found, run.lineage(model.rows), [*keys, "_id", "_seq"])
    else:
        check_rows("Spark", found, model.rows, keys)
    # Spark prunes by the partitions and bounds that were written.
    some = [
        row for row in model.rows if row["id"] < 50 and row["s"] and row["ts"] and row["ts"] >= dt.datetime(1970, 1, 1)
    ]
    found = spark.sql(f"SELECT id FROM {model.name} WHERE id < 50 AND s > '' AND ts >= '1970-01-01'").collect()
    check_rows("Spark with a filter", found, some, ["id"])
    for name, rows in (model.tags | model.branches).items():
        found = spark.sql(f"SELECT id, s FROM {model.name} VERSION AS OF '{name}'").collect()
        check_rows(f"Spark at {name}", found, rows, ["id", "s"])


def nilas_writes(spark: Any, run: Run, steps: int) -> None:
    """Only nilas writes."""
    for _ in range(steps // STEPS_BETWEEN_READS):
        run.advance(STEPS_BETWEEN_READS)
        check_with_spark(spark, run)


def take_turns(spark: Any, run: Run, steps: int) -> None:
    """The engines take every other step. Which of them creates the table is left to the seed."""
    first = run.steps.rng.randrange(2)
    for turn in range(first, first + steps):
        if turn % 2:
            run.advance(1)
        elif not (step := run.steps.next()).error:
            run.log.append(f"-- Spark:\n{step.spark or step.sql};")
            spark.sql(step.spark or step.sql).collect()
            run.check()
        check_with_spark(spark, run)
    run.check_refs()


def outcomes(spark: Any, nilas: list[str], options: argparse.Namespace) -> Iterator[tuple[str, str | None]]:
    """Each table, with what went wrong. The statements of one that failed are left in a file."""
    plans = [(nilas_writes, case) for case in CASES] + [(take_turns, case) for case in TURN_CASES]
    for seed, (drive, case) in enumerate(plans, options.seed):
        run = Run(nilas, f"db.{drive.__name__}_{case}", case, seed)
        if options.only not in run.model.name:
            continue
        print(f"Writing {run.model.name}", flush=True)
        try:
            drive(spark, run, options.steps)
            yield run.model.name, None
        except Exception as error:  # Spark raises many kinds.
            log = options.warehouse / f"{run.model.name}.sql"
            log.write_text("\n".join(run.log), encoding="utf-8")
            yield f"{run.model.name}, whose statements are in {log}", str(error)[:3000]


def main() -> int:
    """Runs the command line, and returns its exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jar", type=Path, action="append", required=True, help="Iceberg's runtime, SQLite's driver")
    parser.add_argument("--warehouse", type=Path, required=True, help="a new folder for the tables")
    parser.add_argument("--only", default="", help="only tables whose name contains this")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=30, help="statements for each table")
    binary.add_option(parser)
    options = parser.parse_args()
    warehouse = options.warehouse.resolve()
    nilas = [options.nilas, "--warehouse", str(warehouse)]
    subprocess.run([*nilas, "-c", "CREATE SCHEMA db"], check=True)
    # The statements say TIMESTAMP for a time without a zone, as nilas does.
    settings = shared_catalog(warehouse) | {"spark.sql.timestampType": "TIMESTAMP_NTZ"}
    with start_spark(options.jar, warehouse, settings) as spark:
        return binary.report(outcomes(spark, nilas, options))


if __name__ == "__main__":
    sys.exit(main())
