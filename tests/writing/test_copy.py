"""Other readers take the files that COPY writes as nilas does."""

import csv
import datetime as dt
import gzip
import json
import os
import subprocess
import uuid
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ID = uuid.UUID("00010203-0405-0607-0809-0a0b0c0d0e0f")
MOMENT = dt.datetime(2024, 2, 29, 1, 2, 3)

# Each column's SQL, and the value that every reader must give.
COLUMNS = {
    "flag": ("true", True),
    "tiny": ("(-128)::TINYINT", -128),
    "unsigned": ("18446744073709551615", 2**64 - 1),
    "real": ("0.5::FLOAT", 0.5),
    "digit": ("7::DECIMAL(1, 0)", Decimal(7)),
    "cents": ("'-12.50'::DECIMAL(9, 2)", Decimal("-12.50")),
    "wide": ("'-12345678901234567890.012'::DECIMAL(38, 3)", Decimal("-12345678901234567890.012")),
    "text": ("'é, \"x\"'", 'é, "x"'),
    "empty": ("''", ""),
    "coded": ("arrow_cast('w', 'Dictionary(Int8, Utf8)')", "w"),
    "bytes": ("X'00ff'", b"\x00\xff"),
    "day": ("DATE '1969-12-31'", dt.date(1969, 12, 31)),
    "day64": ("arrow_cast(DATE '1969-12-31', 'Date64')", dt.date(1969, 12, 31)),
    "clock": ("arrow_cast(TIME '01:02:03', 'Time32(s)')", MOMENT.time()),
    "moment": (f"TIMESTAMP '{MOMENT}'", MOMENT),
    "seconds": (f"arrow_cast(TIMESTAMP '{MOMENT}', 'Timestamp(s)')", MOMENT),
    "id": (f"'{ID}'::UUID", ID),
    "nothing": ("NULL", None),
    "items": ("[1, NULL]", [1, None]),
    "pair": ("{'a': 'x', 'b': [{'c': 1}]}", {"a": "x", "b": [{"c": 1}]}),
    "entries": ("MAP {'k': 1, 'n': NULL}", {"k": 1, "n": None}),
}


def copy(query, path, *options):
    flags = [word for option in options for word in ("--output-option", option)]
    subprocess.run([os.environ["NILAS"], "--output", str(path), *flags, "-c", query], check=True)


@pytest.mark.parametrize("codec", ["zstd", "snappy", "gzip", "none"])
def test_pyarrow_and_duckdb_read_every_type_alike(tmp_path, codec):
    path = tmp_path / "out.parquet"
    items = ", ".join(f'{sql} AS "{name}"' for name, (sql, _) in COLUMNS.items())
    copy(f"SELECT {items} FROM range(3)", path, f"compression={codec}")
    expected = [{name: value for name, (_, value) in COLUMNS.items()}] * 3
    assert pq.read_table(path).to_pylist(maps_as_pydicts="strict") == expected
    assert [dict(zip(COLUMNS, row, strict=True)) for row in duckdb.read_parquet(str(path)).fetchall()] == expected


def test_a_zoned_timestamp_is_an_instant(tmp_path):
    path = tmp_path / "out.parquet"
    copy("SELECT arrow_cast(86400, 'Timestamp(s, \"Asia/Tokyo\")') AS t", path)
    assert pq.read_table(path)["t"] == pa.chunked_array([[86_400_000]], pa.timestamp("ms", "UTC"))
    found = duckdb.execute("SELECT typeof(t), epoch(t) FROM read_parquet(?)", [str(path)]).fetchall()
    assert found == [("TIMESTAMP WITH TIME ZONE", 86_400)]


def test_field_ids_stay_while_they_tell_columns_apart(tmp_path):
    source, path = tmp_path / "in.parquet", tmp_path / "out.parquet"
    fields = [pa.field(name, pa.int64(), metadata={"PARQUET:field_id": id}) for name, id in [("a", "7"), ("b", "9")]]
    pq.write_table(pa.table([[1], [2]], schema=pa.schema(fields)), source)
    for items, ids in [("b, a", [9, 7]), ("a, a AS c", [None, None]), ("a, b + 1", [None, None])]:
        copy(f"SELECT {items} FROM '{source}'", path)
        found = duckdb.execute("SELECT field_id FROM parquet_schema(?) WHERE type IS NOT NULL", [str(path)])
        assert [id for (id,) in found.fetchall()] == ids, items


def test_compressed_text_is_one_stream_in_order(tmp_path):
    query = "SELECT value AS n, 'a,\"' || chr(10) || value AS s FROM range(20000) ORDER BY n DESC"
    rows = [(n, f'a,"\n{n}') for n in reversed(range(20000))]
    for name in ["out.csv.gz", "out.json.gz", "out.jsonl.zst"]:
        copy(query, tmp_path / name)
    with gzip.open(tmp_path / "out.csv.gz", "rt", newline="") as file:
        assert [(int(row["n"]), row["s"]) for row in csv.DictReader(file)] == rows
    assert [
        (row["n"], row["s"]) for row in json.loads(gzip.decompress((tmp_path / "out.json.gz").read_bytes()))
    ] == rows
    assert duckdb.read_json(str(tmp_path / "out.jsonl.zst")).fetchall() == rows


def test_an_object_in_a_store_appears_whole_or_not_at_all(binary, seaweed):
    def run(sql):
        environment = os.environ | seaweed.environment()
        return subprocess.run([binary, "--format", "csv", "-c", sql], env=environment, capture_output=True, text=True)

    def stored(key):
        return seaweed.client().get_object(Bucket="data", Key=key)["Body"].read()

    url = "s3://data/copy/out.parquet"
    outcome = run(f"COPY (FROM range(3)) TO '{url}'; COPY (SELECT value + 1 AS v FROM '{url}') TO '{url}'")
    assert (outcome.stdout, outcome.stderr) == ("count\n3\ncount\n3\n", "")
    assert pq.read_table(pa.BufferReader(stored("copy/out.parquet"))).to_pydict() == {"v": [1, 2, 3]}

    # Large enough to be uploaded in parts before the last row fails.
    wide = "COPY (SELECT repeat('x', 500), 1 / (60000 - value) FROM range({})) TO 's3://data/copy/out.csv'"
    assert run(wide.format(20000)).returncode == 0
    before = stored("copy/out.csv")
    assert before.count(b"\n") == 20001
    assert "division by zero" in run(wide.format(60001)).stderr
    assert stored("copy/out.csv") == before
    assert not seaweed.client().list_multipart_uploads(Bucket="data", Prefix="copy/").get("Uploads")
