"""Whatever runs on workers gives the answer of one machine, and whatever cannot run there still runs."""

import json
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pytest
from cluster_support import ROOT, check, storage_flags, upload
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.types import LongType

from spark_compare import check_answer
from workers import Coordinator

SHUFFLED = "SET nilas.broadcast_bytes = 0;"

AGGREGATES = [
    "SELECT count(*), count(word), sum(id), avg(price), min(word), max(at), count(DISTINCT k) FROM f",
    "SELECT count(*), sum(id), max(word) FROM f WHERE id % 2 = 5",
    "SELECT count(*) FROM f WHERE k > 3",
    "SELECT count(*) FROM f",
    "SELECT word, k % 3, sum(price * (1 - price)), avg(id), count(*) FILTER (WHERE k < 9) FROM f GROUP BY 1, 2",
    "SELECT count(*), sum(id) FROM f GROUP BY x",
    "SELECT count(*), word FROM f GROUP BY x, word",
    "SELECT k, median(id), count(DISTINCT word), bit_xor(id), approx_distinct(id), bool_or(id > 9) FROM f GROUP BY k",
    "SELECT k, array_sort(array_agg(id)) FROM f WHERE id % 50 = 0 GROUP BY k",
    "SELECT k, array_agg(id ORDER BY id DESC), first_value(word ORDER BY id) FROM f WHERE id % 50 = 0 GROUP BY k",
    "SELECT word, part, sum(id), grouping(word) FROM f GROUP BY ROLLUP (word, part)",
    "SELECT word, upper(word), word || 'x', lower(word), count(*) FROM f GROUP BY 1, 2, 3, 4",
    "SELECT tags, point, count(*) FROM f GROUP BY 1, 2",
    "SELECT DISTINCT word, part FROM f",
    "SELECT n, count(*) FROM (SELECT count(*) AS n FROM f GROUP BY k HAVING sum(id) > 9) GROUP BY n",
]

JOINS = [
    *(f"SELECT id, name FROM f {kind} JOIN d ON f.k = d.k WHERE coalesce(id, 0) % 9 = 0" for kind in ("INNER", "LEFT")),
    *(f"SELECT count(*), count(id), count(name) FROM f {kind} JOIN d USING (k)" for kind in ("RIGHT", "FULL")),
    "SELECT name, count(id) FROM d LEFT JOIN f ON f.k = d.k AND id < d.k * 99 GROUP BY 1",
    "SELECT count(*) FROM f JOIN d ON f.k IS NOT DISTINCT FROM d.k",
    "SELECT count(*) FROM f JOIN d ON f.x = d.x",
    "SELECT count(*), count(id) FROM f FULL JOIN d ON f.x = d.x AND f.k = d.k",
    "SELECT count(*) FROM f a JOIN f b ON a.word = b.word AND a.id + 7 = b.id",
    "SELECT count(*) FROM f JOIN (SELECT DISTINCT word FROM f WHERE word < 'b') USING (word)",
    "SELECT k FROM d WHERE EXISTS (SELECT 1 FROM f WHERE f.k = d.k)",
    "SELECT k FROM d WHERE NOT EXISTS (SELECT 1 FROM f WHERE f.k = d.k)",
    "SELECT count(*) FROM f WHERE k NOT IN (SELECT k FROM d)",
    "SELECT count(*) FROM f WHERE k NOT IN (SELECT k FROM d WHERE k > 0)",
    "SELECT count(*) FROM d WHERE k NOT IN (SELECT k FROM f WHERE k > 0)",
    "SELECT k IN (SELECT k FROM d), count(*) FROM f GROUP BY 1",
    "SELECT count(*), count(id), count(name) FROM f FULL JOIN d ON f.id < d.k - 70",
    "SELECT count(*), count(name) FROM f LEFT JOIN d ON f.id < d.k",
    "SELECT count(*), sum(id) FROM f, d WHERE name = 'n1'",
    "SELECT count(*) FROM f JOIN (SELECT k FROM d ORDER BY k DESC LIMIT 20) USING (k)",
    "SELECT count(*), count(id) FROM f RIGHT JOIN (SELECT k FROM d WHERE k % 2 = 5) USING (k)",
    "SELECT count(*), count(name) FROM f LEFT JOIN (SELECT * FROM d WHERE k % 2 = 5) USING (k)",
]

OTHERS = [
    "SELECT *, _file, _pos FROM f",
    "SELECT id + 1, -id * 2, CAST(CAST(price AS INT) AS TEXT), point['b'], tags[1], k IN (1, 2) FROM f WHERE id < 99",
    "SELECT TRY_CAST(word AS UUID), CAST(lpad(CAST(id AS TEXT), 32, '0') AS UUID) FROM f WHERE id % 999 = 0",
    "SELECT id, unnest(tags) FROM f WHERE id % 99 = 0",
    "SELECT k, count(*) FROM (SELECT id AS k FROM f WHERE id < 99 UNION ALL SELECT k FROM d) GROUP BY k",
    "SELECT count(*) FROM f WHERE id < 9 UNION ALL SELECT k FROM d UNION ALL SELECT 7",
    "SELECT k FROM f EXCEPT SELECT k FROM d",
    "SELECT count(*) FROM (SELECT id FROM f WHERE random() < 2 LIMIT 777)",
    "SELECT count(*) FROM (SELECT id FROM f WHERE k > 0 LIMIT 9999 OFFSET 10000)",
    "SELECT count(*) FROM f WHERE price > (SELECT avg(price) FROM f WHERE k < (SELECT min(k) FROM d))",
    "SELECT k, (SELECT word FROM f WHERE f.id = d.k) FROM d",
    "SELECT id - (SELECT max(k) FROM d) FROM f WHERE id < 9",
    "SELECT id, lag(k) IGNORE NULLS OVER w, sum(id) FILTER (WHERE k > 9) OVER w FROM f"
    " WINDOW w AS (PARTITION BY word ORDER BY id)",
    "SELECT word, k, rank() OVER (PARTITION BY word, k ORDER BY count(*)), count(*) FROM f GROUP BY 1, 2",
    "SELECT count(*) FROM f WHERE " + " OR ".join(f"id * {n} = 600" for n in range(1, 30)),
]

ORDERED = [
    "SELECT id, word FROM f ORDER BY word DESC NULLS FIRST, id",
    "SELECT id FROM f ORDER BY price, id DESC LIMIT 9 OFFSET 3",
    "SELECT id FROM f ORDER BY id DESC LIMIT 3",
    "SELECT k, max(id) AS m FROM f GROUP BY k ORDER BY m DESC LIMIT 4",
    "SELECT k, count(*) FROM d GROUP BY k ORDER BY k",
    "SELECT id FROM f WHERE k > (SELECT min(k) FROM d) ORDER BY id",
]


@pytest.mark.parametrize("sql", AGGREGATES + JOINS + OTHERS + ORDERED)
def test_the_answer_is_one_machines(alone, workers, sql):
    check(alone, workers, sql, ordered=sql in ORDERED)


@pytest.mark.parametrize("sql", JOINS)
def test_joins_that_shuffle(alone, workers, sql):
    check(alone.using(settings=SHUFFLED), workers, sql)


@pytest.mark.parametrize("mode", ["shortcuts off", "tiny batches", "one thread", "one worker"])
def test_other_settings(alone, workers, mode):
    switches = alone.rows(
        "SELECT name FROM information_schema.df_settings WHERE name LIKE 'nilas.%' AND value = 'true'"
    )
    settings = {
        "shortcuts off": "".join(f"SET {name} = false;" for (name,) in switches),
        "tiny batches": "SET datafusion.execution.batch_size = 50;" + SHUFFLED,
        "one thread": "SET datafusion.execution.target_partitions = 1;" + SHUFFLED,
    }
    cluster = alone.using(settings=settings.get(mode, "")).on(workers[: 1 if mode == "one worker" else 3])
    queries = AGGREGATES + JOINS + OTHERS + ORDERED
    # One process for each side, with a marker between the answers.
    script = "; SELECT 'next' AS next;".join(queries)
    found, expected = (side.run(script)[0].split("next\nnext\n") for side in (cluster, alone))
    for sql, rows, wanted in zip(queries, found, expected, strict=True):
        assert (rows == wanted) if sql in ORDERED else (Counter(rows.split("\n")) == Counter(wanted.split("\n"))), sql


def test_workers_run_our_operators_with_the_sessions_switches(alone, workers):
    sql = "SELECT word, sum(price * price) FROM f JOIN d USING (k) GROUP BY 1"
    on_workers = check(alone, workers, sql).text.partition("stage ")[2]
    assert all(name in on_workers for name in (" JoinExec", "phase=Partial", "phase=Final", "values_computed="))
    assert "AggregateExec" not in on_workers
    sql = "SELECT word, count(*) FROM f GROUP BY 1"
    assert check(alone, workers, sql).total("codes_returned") > 0
    assert check(alone.using(settings="SET nilas.dictionary_keys = false;"), workers, sql).total("codes_returned") == 0


@pytest.mark.parametrize("zone", ["+00:00", "Europe/Oslo"])
def test_the_time_zone_travels(alone, workers, zone):
    keys = "date_trunc('day', CAST(at AS TIMESTAMPTZ)), to_unixtime(CAST(CAST(at AS DATE) AS TEXT)), now() > zoned"
    sql = f"SELECT {keys}, date_part('hour', zoned), count(*) FROM f GROUP BY 1, 2, 3, 4"
    report = check(alone.using(settings=f"SET TIME ZONE '{zone}';"), workers, sql)
    assert "to_unixtime" not in report.text.partition("| stage ")[0]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id * 9223372036854775807 FROM f WHERE id = 9000",
        "SELECT sum(9223372036854775807 - id) FROM f",
        "SELECT k, sum(9223372036854775807 - id) FROM f GROUP BY k",
        "SELECT count(*) FROM f WHERE 1 / (id - 7000) > 0",
        "SELECT max(CAST(word AS INT)) FROM f WHERE word = 'ash'",
        "SELECT count(*) FROM f WHERE k = (SELECT k FROM d)",
        "SELECT max(CAST('Worker::execute_task timed-out while waiting for the plan' || word AS INT)) FROM f"
        " WHERE word = 'ash'",
    ],
)
def test_errors_are_one_machines(alone, workers, sql):
    assert alone.on(workers).error(sql) == alone.error(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE TABLE m AS SELECT * FROM d; SELECT name, count(*) FROM f JOIN m USING (k) GROUP BY 1",
        "SELECT * FROM (SELECT k, count(*) FROM f GROUP BY k) JOIN (VALUES (1, 'a'), (2, 'b')) AS v(k, v) USING (k)",
        "SELECT count(*) FROM f JOIN range(99) ON value = id",
        "WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM r JOIN f ON id = n WHERE n < 4) FROM r",
        "COPY d TO '{folder}/d.csv'; SELECT count(*) FROM f JOIN '{folder}/d.csv' USING (k)",
        "COPY (SELECT k, count(*) FROM f GROUP BY k) TO '{lake}/out.vortex'; SELECT * FROM '{lake}/out.vortex'",
        "SELECT _change_type, count(*) FROM table_changes('orders', NULL, 'main') GROUP BY 1",
        "SELECT * FROM d LIMIT 2",
        "SELECT count(*) FROM f WHERE " + " OR ".join(f"id * {n} = 600" for n in range(1, 90)),
    ],
)
def test_what_cannot_be_sent_runs_on_the_coordinator(alone, workers, sql, tmp_path, lake):
    sql = sql.format(folder=tmp_path, lake=lake)
    alone = alone.using("-t", f"orders={ROOT}/examples/orders")
    assert Counter(alone.on(workers).rows(sql)) == Counter(alone.rows(sql))


def test_relative_paths_start_at_the_coordinators_folder(alone, workers, lake, monkeypatch):
    monkeypatch.chdir(lake)
    check(alone, workers, "SELECT _file, part, count(*) FROM './f' GROUP BY 1, 2")
    monkeypatch.chdir(ROOT / "examples")
    check(alone, workers, "SELECT _file, count(*), sum(cents) FROM './orders' GROUP BY 1")


@pytest.mark.parametrize("table", sorted((ROOT / "fixtures/spark").iterdir()), ids=lambda table: table.name)
def test_sparks_tables_on_s3(binary, workers, seaweed, table):
    url = upload(seaweed, table, Path("cluster/spark") / table.name)
    alone = Coordinator(binary).using("-t", f"t={url}", *storage_flags(seaweed))
    for answer in json.loads((table / "answers.json").read_text(encoding="utf-8")):
        check_answer(alone.on(workers).run(answer["sql"])[0], answer["rows"])
    lineage = ", _row_id, _last_updated_sequence_number" if table.name.endswith("3") else ""
    check(alone, workers, f"SELECT *, _file, _pos, _deleted{lineage} FROM t")
    for (snapshot,) in alone.rows('SELECT snapshot_id FROM "t$snapshots"'):
        check(alone, workers, f"SELECT * FROM t VERSION AS OF {snapshot}")


def test_a_catalogs_table(binary, workers, lake):
    properties = {"uri": f"sqlite:///{lake}/catalog.db", "warehouse": f"file://{lake}/warehouse"}
    catalog = SqlCatalog("lake", **properties)
    catalog.create_namespace("n")
    table = catalog.create_table("n.t", pa.schema({"zone": pa.string(), "old": pa.int64()}))
    table.update_spec().add_identity("zone").commit()
    table.append(pa.table({"zone": list("abc") * 50, "old": range(150)}))
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "first").commit()
    table.update_schema().rename_column("old", "new").add_column("more", LongType()).commit()
    table.append(pa.table({"zone": list("abc"), "new": [7, 8, 9], "more": [1, 2, 3]}))
    alone = Coordinator(binary).using(*(f"--catalog=lake.{key}={value}" for key, value in properties.items()))
    assert (
        check(alone, workers, "SELECT zone, sum(new), sum(more) FROM lake.n.t GROUP BY 1").total("bytes_shuffled") == 0
    )
    check(alone, workers, "SELECT * FROM lake.n.t VERSION AS OF 'first' a JOIN lake.n.t b ON old = new")


@pytest.mark.parametrize("version", [2, 3])
def test_statements_that_write_read_through_workers(alone, workers, start, lake, tmp_path, version):
    script = f"""
        CREATE TABLE t WITH ('format-version' = '{version}') AS SELECT id, k, word FROM f WHERE part = 0;
        INSERT INTO t SELECT id, k, word FROM f WHERE part = 1 ORDER BY id;
        DELETE FROM t WHERE k IN (SELECT k FROM d WHERE name = 'n1');
        UPDATE t SET word = 'changed' WHERE id % 7 = 0;
        MERGE INTO t USING d ON t.id = d.k
            WHEN MATCHED THEN UPDATE SET word = name WHEN NOT MATCHED THEN INSERT VALUES (d.k, 0, name);
        SELECT * FROM t ORDER BY id;"""
    one, many = (alone.using("--warehouse", lake / f"written-{side}-{version}") for side in ("alone", "by-workers"))
    assert many.on(workers).rows(script) == one.rows(script)
    check(many, workers, "SELECT *, _deleted FROM t")
    # Workers that may not read the tables show that each kind of statement uses them.
    blind = many.on([start("--allow", tmp_path)])
    for statement in script.split(";")[1:-2]:
        assert "--allow" in blind.error(statement), statement


def test_every_type_crosses_the_network(binary, workers):
    names = ["duckdb_nested", "duckdb_uuid", "pyarrow_types_plain", "pyarrow_nested_v2", "pyarrow_int96"]
    for file in [*(f"parquet/{name}.parquet" for name in names), "vortex/types.vortex"]:
        check(Coordinator(binary), workers, f"SELECT * FROM '{ROOT}/fixtures/{file}'")
