"""Writes the metadata of an Iceberg table whose commits only add files.

PyIceberg writes no delete files, and Spark no equality deletes, so the races write their own tables. This shares no
code with nilas.
"""

import json
import uuid
from enum import IntEnum
from pathlib import Path

import fastavro
from pyiceberg.conversions import to_bytes
from pyiceberg.schema import Schema
from pyiceberg.types import DateType

from manifest_schemas import MANIFEST_FILE, Json, manifest_entry, optional

ADDED = 1
FIRST_PARTITION_ID = 1000
SNAPSHOT_ID_BASE = 1000
FIRST_COMMIT_MS, COMMIT_INTERVAL_MS = 1_700_000_000_000, 60_000


class Content(IntEnum):
    """What a file holds, as a manifest numbers it."""

    DATA = 0
    POSITION_DELETES = 1
    EQUALITY_DELETES = 2


def date_summary(days: list[int]) -> Json:
    """What a manifest list says of one partition field's values."""
    low, high = (to_bytes(DateType(), day) for day in (min(days), max(days)))
    return {"contains_null": False, "contains_nan": False, "lower_bound": low, "upper_bound": high}


class Table:
    """A new table under `root`, in format version 2 or 3, partitioned by the date columns named."""

    def __init__(self, root: Path, schema: Schema, version: int = 2, partition_dates: tuple[str, ...] = ()) -> None:
        self.root = root.resolve()
        self.schema = schema
        self.partition_dates = partition_dates
        self._version = version
        self._spec: list[Json] = [
            {"name": name, "transform": "identity", "source-id": schema.find_field(name).field_id, "field-id": field_id}
            for field_id, name in enumerate(partition_dates, FIRST_PARTITION_ID)
        ]
        self._snapshots: list[Json] = []
        self._manifests: list[Json] = []
        self._next_row_id = 0
        for folder in ("data", "metadata"):
            (self.root / folder).mkdir(parents=True)

    def commit(self, *manifests: list[Json]) -> None:
        """Adds a snapshot, with a new manifest for each list of files. A list holds data files or delete files."""
        sequence, first_row_id = len(self._snapshots) + 1, self._next_row_id
        snapshot_id = SNAPSHOT_ID_BASE + sequence
        self._manifests[:0] = [self._write_manifest(files, sequence) for files in manifests]
        path = self.root / f"metadata/snap-{snapshot_id}-1-{uuid.uuid4()}.avro"
        self._write_avro(path, MANIFEST_FILE, self._manifests, {"snapshot-id": str(snapshot_id)})
        appends = all(files[0]["content"] == Content.DATA for files in manifests)
        snapshot = {
            "snapshot-id": snapshot_id,
            "sequence-number": sequence,
            "manifest-list": str(path),
            "timestamp-ms": FIRST_COMMIT_MS + COMMIT_INTERVAL_MS * sequence,
            "schema-id": 0,
            "summary": {"operation": "append" if appends else "overwrite"},
        }
        if self._snapshots:
            snapshot["parent-snapshot-id"] = snapshot_id - 1
        if self._version >= 3:
            snapshot |= {"first-row-id": first_row_id, "added-rows": self._next_row_id - first_row_id}
        self._snapshots.append(snapshot)

    def publish(self) -> None:
        """Writes the metadata file and the version hint, after the last commit."""
        head, number = self._snapshots[-1], len(self._snapshots) + 1
        metadata = {
            "format-version": self._version,
            "table-uuid": str(uuid.uuid4()),
            "location": str(self.root),
            "last-sequence-number": head["sequence-number"],
            "last-updated-ms": head["timestamp-ms"] + COMMIT_INTERVAL_MS,
            "last-column-id": self.schema.highest_field_id,
            "schemas": [json.loads(self.schema.model_dump_json())],
            "current-schema-id": 0,
            "partition-specs": [{"spec-id": 0, "fields": self._spec}],
            "default-spec-id": 0,
            "last-partition-id": FIRST_PARTITION_ID + len(self._spec) - 1,
            "properties": {},
            "sort-orders": [{"order-id": 0, "fields": []}],
            "default-sort-order-id": 0,
            "current-snapshot-id": head["snapshot-id"],
            "snapshots": self._snapshots,
            "refs": {"main": {"snapshot-id": head["snapshot-id"], "type": "branch"}},
            "snapshot-log": [{key: entry[key] for key in ("snapshot-id", "timestamp-ms")} for entry in self._snapshots],
            "metadata-log": [],
        }
        if self._version >= 3:
            metadata["next-row-id"] = self._next_row_id
        (self.root / f"metadata/v{number}.metadata.json").write_text(json.dumps(metadata))
        (self.root / "metadata/version-hint.text").write_text(str(number))

    def _write_manifest(self, files: list[Json], sequence: int) -> Json:
        """Writes a manifest, and returns what the manifest list says of it."""
        snapshot_id, deletes = SNAPSHOT_ID_BASE + sequence, files[0]["content"] != Content.DATA
        date = {"type": "int", "logicalType": "date"}
        schema = manifest_entry([optional(field["field-id"], field["name"], date) for field in self._spec])
        header = {
            "schema": self.schema.model_dump_json(),
            "schema-id": "0",
            "partition-spec": json.dumps(self._spec),
            "partition-spec-id": "0",
            "content": "deletes" if deletes else "data",
        }
        path = self.root / f"metadata/{uuid.uuid4()}-m0.avro"
        entries = [{"status": ADDED, "snapshot_id": snapshot_id, "data_file": file} for file in files]
        self._write_avro(path, schema, entries, header)
        rows = sum(file["record_count"] for file in files)
        listing = {
            "manifest_path": str(path),
            "manifest_length": path.stat().st_size,
            "partition_spec_id": 0,
            "content": int(deletes),
            "sequence_number": sequence,
            "min_sequence_number": sequence,
            "added_snapshot_id": snapshot_id,
            "added_files_count": len(files),
            "added_rows_count": rows,
            **{f"{status}_{unit}_count": 0 for status in ("existing", "deleted") for unit in ("files", "rows")},
            "partitions": [date_summary([file["partition"][name] for file in files]) for name in self.partition_dates],
        }
        if self._version >= 3 and not deletes:
            listing["first_row_id"] = self._next_row_id
            self._next_row_id += rows
        return listing

    def _write_avro(self, path: Path, schema: Json, records: list[Json], header: dict[str, str]) -> None:
        with path.open("wb") as file:
            metadata = header | {"format-version": str(self._version)}
            fastavro.writer(file, schema, records, codec="deflate", metadata=metadata)
