"""The Avro schemas of Iceberg's manifests and manifest lists, with the specification's field ids."""

from typing import Any

Json = dict[str, Any]


def required(field_id: int, name: str, kind: str | Json) -> Json:
    """A field that is never null."""
    return {"name": name, "type": kind, "field-id": field_id}


def optional(field_id: int, name: str, kind: str | Json) -> Json:
    """A field that a record may leave out."""
    return {"name": name, "type": ["null", kind], "default": None, "field-id": field_id}


def record(name: str, *fields: Json) -> Json:
    """A named record."""
    return {"type": "record", "name": name, "fields": list(fields)}


def by_column(field_id: int, name: str, key_id: int, kind: str) -> Json:
    """A map from column id to `kind`. Avro's own maps have string keys, so it is a list of pairs."""
    pair = record(f"k{key_id}_v{key_id + 1}", required(key_id, "key", "int"), required(key_id + 1, "value", kind))
    return optional(field_id, name, {"type": "array", "logicalType": "map", "items": pair})


def manifest_entry(partition: list[Json]) -> Json:
    """The records of a manifest whose partition tuple has these fields."""
    data_file = record(
        "r2",
        required(134, "content", "int"),
        required(100, "file_path", "string"),
        required(101, "file_format", "string"),
        required(102, "partition", record("r102", *partition)),
        required(103, "record_count", "long"),
        required(104, "file_size_in_bytes", "long"),
        by_column(108, "column_sizes", 117, "long"),
        by_column(109, "value_counts", 119, "long"),
        by_column(110, "null_value_counts", 121, "long"),
        by_column(137, "nan_value_counts", 138, "long"),
        by_column(125, "lower_bounds", 126, "bytes"),
        by_column(128, "upper_bounds", 129, "bytes"),
        optional(132, "split_offsets", {"type": "array", "items": "long", "element-id": 133}),
        optional(135, "equality_ids", {"type": "array", "items": "int", "element-id": 136}),
        optional(140, "sort_order_id", "int"),
        optional(142, "first_row_id", "long"),
        optional(143, "referenced_data_file", "string"),
        optional(144, "content_offset", "long"),
        optional(145, "content_size_in_bytes", "long"),
    )
    return record(
        "manifest_entry",
        required(0, "status", "int"),
        optional(1, "snapshot_id", "long"),
        optional(3, "sequence_number", "long"),
        optional(4, "file_sequence_number", "long"),
        required(2, "data_file", data_file),
    )


FIELD_SUMMARY = record(
    "r508",
    required(509, "contains_null", "boolean"),
    optional(518, "contains_nan", "boolean"),
    optional(510, "lower_bound", "bytes"),
    optional(511, "upper_bound", "bytes"),
)

MANIFEST_FILE = record(
    "manifest_file",
    required(500, "manifest_path", "string"),
    required(501, "manifest_length", "long"),
    required(502, "partition_spec_id", "int"),
    required(517, "content", "int"),
    required(515, "sequence_number", "long"),
    required(516, "min_sequence_number", "long"),
    required(503, "added_snapshot_id", "long"),
    required(504, "added_files_count", "int"),
    required(505, "existing_files_count", "int"),
    required(506, "deleted_files_count", "int"),
    required(512, "added_rows_count", "long"),
    required(513, "existing_rows_count", "long"),
    required(514, "deleted_rows_count", "long"),
    optional(507, "partitions", {"type": "array", "element-id": 508, "items": FIELD_SUMMARY}),
    optional(520, "first_row_id", "long"),
)
