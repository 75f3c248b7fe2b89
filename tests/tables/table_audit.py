"""Holds what a table's metadata says to what its files hold, as the Iceberg specification words it.

A reader that finds the right rows has not shown this: most of it is only used to skip files, or by the next writer.
"""

import json
import math
import struct
import uuid
import zlib
from collections import Counter

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.conversions import from_bytes
from pyiceberg.manifest import DataFileContent, FileFormat, ManifestEntryStatus
from pyroaring import BitMap64
from table_support import local

FIELD_ID = b"PARQUET:field_id"
FILE_PATH_ID = 2147483546
# Bounds of text and bytes are cut to this length by default.
BOUND_LENGTH = 16


def avro(location):
    with local(location).open("rb") as file:
        return list(fastavro.reader(file))


def reachable(table):
    """Every manifest list, manifest and file that some snapshot needs."""
    lists = {snapshot.manifest_list for snapshot in table.snapshots()}
    manifests = {listed["manifest_path"] for location in lists for listed in avro(location)}
    entries = [entry for location in manifests for entry in avro(location)]
    files = {entry["data_file"]["file_path"] for entry in entries if entry["status"] != ManifestEntryStatus.DELETED}
    return {local(location) for location in lists | manifests | files}


def check_no_strays(lake, table):
    """The warehouse's only table has every file that it needs, and none besides but for its metadata files."""
    assert {path for path in lake.files() if not path.name.endswith(".metadata.json")} == reachable(table)


def plain(value):
    return value.bytes if isinstance(value, uuid.UUID) else value


def stored_columns(fields, arrays):
    """The values of each primitive column outside lists and maps, by field id. Times are integers, as in bounds."""
    found = {}
    for field, array in zip(fields, arrays, strict=True):
        field_id = int(field.metadata[FIELD_ID])
        if pa.types.is_struct(field.type):
            found |= stored_columns(field.type.fields, array.flatten())
        elif pa.types.is_temporal(field.type):
            found[field_id] = [getattr(scalar, "value", None) for scalar in array]
        elif not pa.types.is_nested(field.type):
            found[field_id] = [plain(value) for value in array.to_pylist()]
    return found


def is_nan(value):
    return isinstance(value, float) and math.isnan(value)


def ordered(value):
    """A key under which -0.0 comes before 0.0."""
    return (value, math.copysign(1, value)) if isinstance(value, float) else (value,)


def check_bounds(kind, low, high, values, exact):
    """Bounds are the least and greatest value, or cover them where they may be cut short."""
    values = [value for value in values if value is not None and not is_nan(value)]
    if not values:
        assert (low, high) == (None, None)
        return
    for bound, extreme, side in ((low, min(values, key=ordered), -1), (high, max(values, key=ordered), 1)):
        if isinstance(extreme, str | bytes) and len(extreme) > BOUND_LENGTH and not exact:
            # A prefix of the greatest possible characters has no upper bound of its length.
            if bound is not None or side < 0:
                value = from_bytes(kind, bound)
                assert len(value) <= BOUND_LENGTH
                assert value <= extreme if side < 0 else value >= extreme
        elif isinstance(extreme, float) and extreme == 0:
            assert from_bytes(kind, bound) == 0
            assert math.copysign(1, from_bytes(kind, bound)) in (side, math.copysign(1, extreme))
        else:
            assert plain(from_bytes(kind, bound)) == extreme


def find_type(table, field_id):
    """A field's latest type, even if it has been dropped. None for those of row lineage."""
    schemas = [schema for schema in table.metadata.schemas if schema.find_column_name(field_id)]
    return schemas[-1].find_type(field_id) if schemas else None


def check_data_file(table, file):
    parquet = pq.ParquetFile(local(file.file_path))
    rows = parquet.read(use_threads=False)
    assert file.record_count == len(rows) > 0
    groups = [parquet.metadata.row_group(index) for index in range(parquet.num_row_groups)]
    assert all(group.column(index).has_offset_index for group in groups for index in range(group.num_columns))
    firsts = [group.column(0) for group in groups]
    assert file.split_offsets == [chunk.dictionary_page_offset or chunk.data_page_offset for chunk in firsts]
    columns = stored_columns(rows.schema, [column.combine_chunks() for column in rows.columns])
    for field_id, values in columns.items():
        if (kind := find_type(table, field_id)) is None:
            continue
        assert (file.value_counts[field_id], file.null_value_counts[field_id]) == (len(values), values.count(None))
        assert file.column_sizes[field_id] > 0
        if str(kind) in ("float", "double"):
            assert file.nan_value_counts[field_id] == sum(map(is_nan, values))
        low, high = (widened(kind, bounds.get(field_id)) for bounds in (file.lower_bounds, file.upper_bounds))
        check_bounds(kind, low, high, values, exact=False)
    for index, field in enumerate(table.specs()[file.spec_id].fields):
        kind = find_type(table, field.source_id)
        apply = field.transform.transform(kind)
        found = {str(plain(apply(value))) for value in columns[field.source_id]}
        assert found == {str(plain(file.partition[index]))}, (field, file.file_path)


def widened(kind, bound):
    """A bound that was written before an int became a long, or a float a double."""
    if bound is None or len(bound) != 4 or str(kind) not in ("long", "double"):
        return bound
    narrow, wide = ("<i", "<q") if str(kind) == "long" else ("<f", "<d")
    return struct.pack(wide, *struct.unpack(narrow, bound))


def vector_positions(entry):
    """The positions of a deletion vector, which its Puffin file's footer must describe as its manifest does."""
    content = local(entry["file_path"]).read_bytes()
    (footer_size,) = struct.unpack("<i", content[-12:-8])
    assert content[:4] == content[-16 - footer_size : -12 - footer_size] == content[-4:] == b"PFA1"
    start, size = entry["content_offset"], entry["content_size_in_bytes"]
    [blob] = [blob for blob in json.loads(content[-12 - footer_size : -12])["blobs"] if blob["offset"] == start]
    assert (blob["type"], blob["length"], blob["snapshot-id"], blob["sequence-number"]) == (
        "deletion-vector-v1",
        size,
        -1,
        -1,
    )
    named = {"referenced-data-file": entry["referenced_data_file"], "cardinality": str(entry["record_count"])}
    assert blob["properties"] == named
    body = content[start + 4 : start + size - 4]
    assert content[start : start + size] == struct.pack(">I", len(body)) + body + struct.pack(">I", zlib.crc32(body))
    assert body[:4] == bytes.fromhex("d1d33964")
    return [(entry["referenced_data_file"], position) for position in BitMap64.deserialize(body[4:])]


def check_position_deletes(file, entry, data_files):
    """They are sorted, lie within live data files, and are filed in those files' partition."""
    if file.file_format == FileFormat.PUFFIN:
        deleted = vector_positions(entry)
    else:
        rows = pq.read_table(local(file.file_path), partitioning=None)
        assert [int(field.metadata[FIELD_ID]) for field in rows.schema] == [FILE_PATH_ID, FILE_PATH_ID - 1]
        deleted = list(zip(rows["file_path"].to_pylist(), rows["pos"].to_pylist(), strict=True))
        assert file.lower_bounds[FILE_PATH_ID].decode() == deleted[0][0]
        assert file.upper_bounds[FILE_PATH_ID].decode() == deleted[-1][0]
    assert deleted == sorted(set(deleted))
    assert len(deleted) == file.record_count
    for path, position in dict(deleted).items():
        target = data_files[path]
        assert position < target.record_count
        assert (file.spec_id, file.partition) == (target.spec_id, target.partition)


def check_manifest(table, snapshot, manifest, entries):
    """What the manifest list says of a manifest."""
    assert manifest.manifest_length == local(manifest.manifest_path).stat().st_size
    for status in ManifestEntryStatus:
        sizes = [entry.data_file.record_count for entry in entries if entry.status == status]
        listed = [getattr(manifest, f"{status.name.lower()}_{unit}_count") for unit in ("files", "rows")]
        assert listed == [len(sizes), sum(sizes)]
    live = [entry for entry in entries if entry.status != ManifestEntryStatus.DELETED]
    numbers = [entry.sequence_number for entry in live]
    assert all(
        manifest.min_sequence_number <= n <= manifest.sequence_number <= snapshot.sequence_number for n in numbers
    )
    spec = table.specs()[manifest.partition_spec_id]
    for index, (field, summary) in enumerate(zip(spec.fields, manifest.partitions or [], strict=True)):
        kind = field.transform.result_type(find_type(table, field.source_id))
        values = [plain(entry.data_file.partition[index]) for entry in entries]
        assert summary.contains_null == (None in values)
        assert bool(summary.contains_nan) == any(map(is_nan, values))
        check_bounds(kind, widened(kind, summary.lower_bound), widened(kind, summary.upper_bound), values, exact=True)


def check_totals(summary, files):
    data = [file for file in files if file.content == DataFileContent.DATA]
    positions = [file for file in files if file.content == DataFileContent.POSITION_DELETES]
    totals = {
        "total-data-files": len(data),
        "total-delete-files": len(files) - len(data),
        "total-records": sum(file.record_count for file in data),
        "total-position-deletes": sum(file.record_count for file in positions),
    }
    assert {name: int(summary[name]) for name in totals} == totals


def audit(table):
    """Checks the current snapshot of a table that only nilas has written, and returns its live files."""
    snapshot, live = table.current_snapshot(), []
    for manifest in snapshot.manifests(table.io):
        entries = manifest.fetch_manifest_entry(table.io, discard_deleted=False)
        check_manifest(table, snapshot, manifest, entries)
        for entry, stored in zip(entries, avro(manifest.manifest_path), strict=True):
            if entry.status != ManifestEntryStatus.DELETED:
                live.append((entry.data_file, stored["data_file"]))
    data_files = {file.file_path: file for file, _ in live if file.content == DataFileContent.DATA}
    assert len(data_files) == sum(file.content == DataFileContent.DATA for file, _ in live)
    for file, stored in live:
        assert file.file_size_in_bytes == local(file.file_path).stat().st_size
        if file.content == DataFileContent.DATA:
            check_data_file(table, file)
        else:
            check_position_deletes(file, stored, data_files)
    vectors = Counter(stored["referenced_data_file"] for file, stored in live if file.file_format == FileFormat.PUFFIN)
    assert set(vectors.values()) <= {1}
    files = [file for file, _ in live]
    check_totals(snapshot.summary, files)
    return files
