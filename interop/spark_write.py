"""Has Spark write Iceberg tables, and records its answers beside each.

A table's `answers.json` lists `{"sql": ..., "rows": [[text or null, ...], ...]}`.
"""

import argparse
import json
import shutil
import tempfile
import time
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa

from spark_session import start_spark
from spark_tables import ALL, EXAMPLE, FIXTURES, AddColumn, Table

REPOSITORY = Path(__file__).resolve().parent.parent


def java_table(spark: Any) -> Any:
    """Iceberg's own handle on the current namespace's table."""
    return spark._jvm.org.apache.iceberg.spark.Spark3Util.loadIcebergTable(spark._jsparkSession, "t")


def write(spark: Any, table: Table, warehouse: Path) -> Path:
    """Runs the table's steps in a namespace of its own, which stays current, and returns the table's folder."""
    print(f"Writing {table.name}", flush=True)
    spark.sql(f"CREATE NAMESPACE lake.{table.name}")
    spark.sql(f"USE lake.{table.name}")
    for step in table.steps:
        if isinstance(step, AddColumn):
            column_type = spark._jvm.org.apache.iceberg.types.Types.fromPrimitiveString(step.iceberg_type)
            java_table(spark).updateSchema().addColumn(step.name, column_type).commit()
            spark.sql("REFRESH TABLE t")
        else:
            spark.sql(step)
    return warehouse / table.name / "t"


def text(value: object) -> str | None:
    """A value as nilas prints it. Refuses those that engines print differently, or that CSV confuses with NULL."""
    match value:
        case None:
            return None
        case bool():
            return str(value).lower()
        case Decimal():
            return f"{value:f}"
        case int() | str() if value != "":
            return str(value)
    raise ValueError(f"{value!r} does not compare as text")


def change_queries(spark: Any) -> dict[str, str]:
    """For a table of orders: the changes of each commit and of all together, each with Spark's way to find them."""
    if "cents" not in spark.table("t").columns:
        return {}
    log = spark.sql(f"SELECT snapshot_id FROM lake.{spark.catalog.currentDatabase()}.t.history").collect()
    ids = [snapshot for (snapshot,) in log]
    totals = "SELECT _change_type, count(*), count(status), sum(id), sum(cents) FROM {} GROUP BY 1"

    def only(kind: str, one: int, other: int) -> str:
        rows = f"SELECT * FROM t VERSION AS OF {one} EXCEPT ALL SELECT * FROM t VERSION AS OF {other}"
        return f"SELECT *, '{kind}' AS _change_type FROM ({rows})"

    queries = {}
    for start, end in [*pairwise(ids), (ids[0], ids[-1])]:
        in_spark = f"({only('DELETE', start, end)} UNION ALL {only('INSERT', end, start)})"
        queries[totals.format(f"table_changes('t', {start}, {end})")] = totals.format(in_spark)
    return queries


def record_answers(spark: Any, table: Table, folder: Path, translated: dict[str, str] | None = None) -> None:
    """Writes `answers.json`, one query a line. `translated` has further queries, each with its form in Spark."""
    answers = []
    for sql, in_spark in ({sql: sql for sql in table.queries} | (translated or {})).items():
        rows = [[text(value) for value in row] for row in spark.sql(in_spark).collect()]
        answers.append(json.dumps({"sql": sql, "rows": rows}, ensure_ascii=False))
    (folder / "answers.json").write_text("[\n" + ",\n".join(answers) + "\n]\n", encoding="utf-8")


def record_rows(spark: Any, folder: Path) -> None:
    """Writes the whole table, as Spark reads it, to `rows.arrow`."""
    rows = spark.table("t").toArrow()
    with pa.ipc.new_file(folder / "rows.arrow", rows.schema) as file:
        file.write_table(rows)


def export_snapshot(spark: Any, source: Path, target: Path) -> None:
    """Expires all but the newest snapshot, and replaces `target` with the files that it needs."""
    java_table(spark).expireSnapshots().expireOlderThan(time.time_ns() // 1_000_000).commit()
    spark.sql("REFRESH TABLE t")
    table = f"lake.{spark.catalog.currentDatabase()}.t"
    listed = spark.sql(f"""SELECT manifest_list FROM {table}.snapshots UNION SELECT path FROM {table}.manifests
        UNION SELECT file_path FROM {table}.files""").collect()
    hint = source / "metadata/version-hint.text"
    needed = [hint, source / f"metadata/v{hint.read_text()}.metadata.json", *(Path(path) for (path,) in listed)]
    shutil.rmtree(target, ignore_errors=True)
    for path in needed:
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def write_all(jar: Path, warehouse: Path, only: str) -> None:
    """Writes the tables whose name contains `only`, and leaves them in place with their whole history."""
    with start_spark([jar], warehouse) as spark:
        for table in ALL:
            if only in table.name:
                folder = write(spark, table, warehouse)
                record_answers(spark, table, folder, change_queries(spark))
                record_rows(spark, folder)


def write_fixtures(jar: Path, only: str) -> None:
    """Rewrites the repository's tables. Metadata records paths, so they are written in a temporary folder."""
    targets = [(table, REPOSITORY / "fixtures/spark" / table.name) for table in FIXTURES]
    targets.append((EXAMPLE, REPOSITORY / "examples" / EXAMPLE.name))
    with tempfile.TemporaryDirectory(prefix="warehouse-") as warehouse, start_spark([jar], Path(warehouse)) as spark:
        for table, target in targets:
            if only in table.name:
                export_snapshot(spark, write(spark, table, Path(warehouse)), target)
                record_answers(spark, table, target)


def main() -> None:
    """Runs the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jar", type=Path, required=True, help="the iceberg-spark-runtime jar")
    parser.add_argument("--only", default="", help="only tables whose name contains this")
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--warehouse", type=Path, help="write every table under this new folder")
    where.add_argument("--fixtures", action="store_true", help="rewrite fixtures/spark and examples/orders")
    options = parser.parse_args()
    if options.fixtures:
        write_fixtures(options.jar.resolve(), options.only)
    else:
        write_all(options.jar.resolve(), options.warehouse.resolve(), options.only)


if __name__ == "__main__":
    main()
