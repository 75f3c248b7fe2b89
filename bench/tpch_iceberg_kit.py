"""TPC-H's tables as Iceberg tables with position deletes."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.random import Generator
from pyiceberg.schema import Schema
from pyiceberg.types import DateType, DecimalType, IcebergType, IntegerType, LongType, NestedField, StringType

import iceberg_files as files
import tpch_kit
from iceberg_table import Table

DELETED_SHARE = 0.05
# One row less in these would leave some queries without an answer.
KEPT_WHOLE = ("nation", "region")
ROWS_A_FILE = 4_000_000
TYPES: dict[pa.DataType, IcebergType] = {
    pa.int32(): IntegerType(),
    pa.int64(): LongType(),
    pa.decimal128(15, 2): DecimalType(15, 2),
    pa.date32(): DateType(),
    pa.string(): StringType(),
    pa.string_view(): StringType(),
}


def convert(rng: Generator, source: Path, folder: Path, layout: dict[str, int]) -> None:
    """One commit adds the file's rows, and a second deletes some at random."""
    reader = pq.ParquetFile(source)
    fields = (NestedField(number, field.name, TYPES[field.type]) for number, field in enumerate(reader.schema_arrow, 1))
    table = Table(folder, Schema(*fields))
    data = [
        files.data(table, pa.table(batch), store_decimal_as_integer=True, **layout)
        for batch in reader.iter_batches(ROWS_A_FILE)
    ]
    table.commit(data)
    if source.stem not in KEPT_WHOLE:
        deletes = []
        for file in data:
            rows = file["record_count"]
            positions = np.sort(rng.choice(rows, max(round(rows * DELETED_SHARE), 1), replace=False))
            deletes.append(files.position_deletes(table, file, positions))
        table.commit(deletes)
    table.publish()


def generate(rng: Generator, scale: float, layout: dict[str, int], folder: Path) -> None:
    """Writes one Iceberg table for each table, with these options of the Parquet writer."""
    plain = folder / "plain"
    tpch_kit.generate(scale, plain)
    for source in sorted(plain.glob("*.parquet")):
        convert(rng, source, folder / source.stem, layout)
    shutil.rmtree(plain)
