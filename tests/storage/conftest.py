"""The tables that the storage tests share, and the binary with the server's properties."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyiceberg.catalog.memory import InMemoryCatalog
from storage_support import Nilas, folder_objects, parquet, put

import iceberg_files as files
from iceberg_table import Table
from workloads import ORDERS, orders

# Each must be escaped in a path, and Iceberg does so with percent signs that are then part of the key.
SHOPS = ["a b", "50%", "x/y", "é+ü", "q?#&="]


@pytest.fixture
def bare(binary):
    return Nilas(binary)


@pytest.fixture
def nilas(binary, seaweed, proxy):
    """It reaches the server through the proxy."""
    return Nilas(binary, seaweed.properties(proxy.endpoint))


@pytest.fixture(scope="session")
def sales(seaweed):
    """A table that PyIceberg wrote to the server, in three commits: the ids below 300 but for those below 10."""
    catalog = InMemoryCatalog("storage", warehouse="s3://data/warehouse", **seaweed.properties())
    catalog.create_namespace("shop")
    table = catalog.create_table("shop.sales", pa.schema([("id", pa.int64()), ("shop", pa.string())]))
    with table.update_spec() as spec:
        spec.add_identity("shop")
    for ids in (range(150), range(150, 300)):
        table.append(pa.table({"id": ids, "shop": [SHOPS[id % len(SHOPS)] for id in ids]}))
    table.delete("id < 10")
    return table


@dataclass(frozen=True)
class Copy:
    local: Path
    url: str


@pytest.fixture(scope="session")
def changed(seaweed, tmp_path_factory):
    """A table of 22 data files, two too large for one request, with deletes of each kind, here and on the server."""
    rng, table = np.random.default_rng(7), Table(tmp_path_factory.mktemp("changed"), ORDERS, version=3)
    layout = {"row_group_size": 10_000, "max_rows_per_page": 5_000}
    large = [files.data(table, orders(rng, ids), **layout) for ids in np.arange(80_000).reshape(2, -1)]
    table.commit(large)
    table.commit([files.position_deletes(table, large[0], np.arange(0, 40_000, 7))])
    table.commit(files.deletion_vectors(table, [(large[1], np.arange(7_000, 32_000))]))
    for _ in range(20):
        batch = orders(rng, rng.choice(80_000, 50, replace=False))
        table.commit([files.data(table, batch)], [files.equality_deletes(table, batch.select(["id"]))])
    table.publish()
    put(seaweed, folder_objects(table.root, "changed"))
    return Copy(table.root, "s3://data/changed")


@dataclass(frozen=True)
class Events:
    url: str
    size: int
    rows: int
    total: int


@pytest.fixture(scope="session")
def events(seaweed):
    """A Parquet file of 14 MB, in two row groups whose numbers do not compress."""
    rng, rows = np.random.default_rng(7), 800_000
    numbers = rng.integers(1 << 40, size=rows)
    kinds = pa.array(["click", "sale", "view"]).take(rng.integers(3, size=rows))
    layout = {"row_group_size": rows // 2, "compression": "none", "use_dictionary": ["kind"]}
    body = parquet({"id": np.arange(rows), "kind": kinds, "number": numbers}, data_page_size=64 << 10, **layout)
    put(seaweed, {"events.parquet": body})
    return Events("s3://data/events.parquet", len(body), rows, int(numbers.sum()))
