"""Writes the data and delete files of an Iceberg table. Each function returns what a manifest says of its file."""

import json
import struct
import uuid
import zlib
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pyiceberg.conversions import to_bytes
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.schema import Schema
from pyiceberg.types import PrimitiveType
from pyroaring import BitMap

from iceberg_table import Content, Table
from manifest_schemas import Json

Positions = NDArray[np.int64]

FILE_PATH_ID, POS_ID = 2147483546, 2147483545
POSITION_DELETE_SCHEMA = pa.schema(
    pa.field(name, kind, nullable=False, metadata={"PARQUET:field_id": str(field_id)})
    for name, kind, field_id in (("file_path", pa.string(), FILE_PATH_ID), ("pos", pa.int64(), POS_ID))
)
PUFFIN_MAGIC, VECTOR_MAGIC = b"PFA1", bytes.fromhex("d1d33964")


def metrics(schema: Schema, rows: int, bounds: dict[str, tuple[Any, Any]]) -> Json:
    """The counts and bounds of columns that hold no NULL, from each one's least and greatest value."""
    found: Json = {key: [] for key in ("value_counts", "null_value_counts", "lower_bounds", "upper_bounds")}
    for name, (low, high) in bounds.items():
        column = schema.find_field(name)
        kind = cast(PrimitiveType, column.field_type)
        for entries, value in zip(found.values(), (rows, 0, to_bytes(kind, low), to_bytes(kind, high)), strict=True):
            entries.append({"key": column.field_id, "value": value})
    return found | {"record_count": rows, "nan_value_counts": []}


def extents(footer: pq.FileMetaData, schema: pa.Schema) -> Json:
    """The bytes of each flat column and the offset of each row group, as Iceberg's writers record them."""
    groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
    sizes = [
        {
            "key": int(field.metadata[b"PARQUET:field_id"]),
            "value": sum(group.column(number).total_compressed_size for group in groups),
        }
        for number, field in enumerate(schema)
    ]
    offsets = [group.column(0).dictionary_page_offset or group.column(0).data_page_offset for group in groups]
    return {"column_sizes": sizes, "split_offsets": offsets}


def write_parquet(table: Table, rows: pa.Table, content: Content, partition: Json, **layout: int) -> Json:
    """A Parquet file, compressed as Iceberg's Java writer does by default."""
    path = table.root / f"data/{uuid.uuid4()}.parquet"
    pq.write_table(rows, path, compression="zstd", store_schema=False, **layout)
    return {
        "content": content,
        "file_path": str(path),
        "file_format": "PARQUET",
        "partition": partition,
        "record_count": len(rows),
        "file_size_in_bytes": path.stat().st_size,
        **extents(pq.read_metadata(path), rows.schema),
    }


def data(table: Table, rows: pa.Table, **layout: int) -> Json:
    """A data file. Its rows hold no NULL, and lie in one partition."""
    full_schema = schema_to_pyarrow(table.schema)
    rows = rows.cast(pa.schema(full_schema.field(name) for name in rows.column_names))
    partition = {name: rows[name][0].value for name in table.partition_dates}
    bounds = {name: (pc.min(rows[name]).as_py(), pc.max(rows[name]).as_py()) for name in rows.column_names}
    return write_parquet(table, rows, Content.DATA, partition, **layout) | metrics(table.schema, len(rows), bounds)


def absent_data(table: Table, rows: int, bounds: dict[str, tuple[Any, Any]]) -> Json:
    """A data file that is never written, so only a query that its bounds rule out can succeed."""
    return {
        "content": Content.DATA,
        "file_path": str(table.root / f"data/{uuid.uuid4()}.parquet"),
        "file_format": "PARQUET",
        "partition": {},
        "file_size_in_bytes": 16 * rows,
        **metrics(table.schema, rows, bounds),
    }


def equality_deletes(table: Table, keys: pa.Table) -> Json:
    """A file that deletes the older rows that equal any of `keys`."""
    key_ids = [table.schema.find_field(name).field_id for name in keys.column_names]
    return data(table, keys) | {"content": Content.EQUALITY_DELETES, "equality_ids": key_ids}


def position_deletes(table: Table, target: Json, positions: Positions) -> Json:
    """A file that deletes the rows of `target` at these ascending positions."""
    rows = pa.table([pa.repeat(target["file_path"], len(positions)), positions], schema=POSITION_DELETE_SCHEMA)
    bound = [{"key": FILE_PATH_ID, "value": target["file_path"].encode()}]
    file = write_parquet(table, rows, Content.POSITION_DELETES, target["partition"])
    return file | {"lower_bounds": bound, "upper_bounds": bound}


def vector_blob(positions: Positions) -> bytes:
    """A deletion vector of positions below 2^32: length, magic, one 32-bit bitmap under key 0, checksum."""
    bitmap = BitMap(positions.tolist())
    bitmap.run_optimize()
    vector = VECTOR_MAGIC + struct.pack("<QI", 1, 0) + bitmap.serialize()
    return struct.pack(">I", len(vector)) + vector + struct.pack(">I", zlib.crc32(vector))


def deletion_vectors(table: Table, deleted: list[tuple[Json, Positions]]) -> list[Json]:
    """One Puffin file, with a vector for each data file."""
    path = table.root / f"data/{uuid.uuid4()}.puffin"
    body, blobs, files = PUFFIN_MAGIC, [], []
    for target, positions in deleted:
        blob = vector_blob(positions)
        blobs.append(
            {
                "type": "deletion-vector-v1",
                "fields": [POS_ID],
                "snapshot-id": -1,
                "sequence-number": -1,
                "offset": len(body),
                "length": len(blob),
                "properties": {"referenced-data-file": target["file_path"], "cardinality": str(len(positions))},
            }
        )
        files.append(
            {
                "content": Content.POSITION_DELETES,
                "file_path": str(path),
                "file_format": "PUFFIN",
                "partition": target["partition"],
                "record_count": len(positions),
                "referenced_data_file": target["file_path"],
                "content_offset": len(body),
                "content_size_in_bytes": len(blob),
            }
        )
        body += blob
    footer = json.dumps({"blobs": blobs}).encode()
    size = path.write_bytes(body + PUFFIN_MAGIC + footer + struct.pack("<iI", len(footer), 0) + PUFFIN_MAGIC)
    return [file | {"file_size_in_bytes": size} for file in files]
