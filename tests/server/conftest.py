import contextlib
import datetime
import decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from flight_calls import NILAS, ORDERS
from pyiceberg.catalog.sql import SqlCatalog

from serving import Server, connect


@pytest.fixture(scope="session")
def kinds():
    """A row of values and a row of nulls, in the types that drivers are most likely to mistake."""
    moment = datetime.datetime(2024, 2, 29, 12, 30, 15, 250_000)
    columns = {
        "id": pa.array([1], pa.int32()),
        "small": pa.array([200], pa.uint8()),
        "huge": pa.array([2**64 - 1], pa.uint64()),
        "price": pa.array([decimal.Decimal("12.50")], pa.decimal128(9, 2)),
        "name": pa.array(["Zoë's text, too long to lie in a view"]),
        "bytes": pa.array([b"\x00\xff"]),
        "day": pa.array([moment.date()]),
        "clock": pa.array([moment.time()]),
        "at": pa.array([moment]),
        "flag": pa.array([True]),
        "tags": pa.array([["a", None]], pa.list_(pa.field("element", pa.string()))),
        "point": pa.array([{"x": 1.5, "label": "p"}]),
        "pairs": pa.array([[("k", "v")]], pa.map_(pa.string(), pa.string())),
    }
    return pa.table({name: pa.concat_arrays([one, pa.nulls(1, one.type)]) for name, one in columns.items()})


@pytest.fixture(scope="session")
def lake(tmp_path_factory):
    """The properties of a catalog that has the table sales.eu.towns."""
    folder = tmp_path_factory.mktemp("lake")
    properties = {"uri": f"sqlite:///{folder}/catalog.db", "warehouse": f"file://{folder}"}
    catalog, towns = SqlCatalog("lake", **properties), pa.table({"town": ["Oslo", "Bergen"]})
    catalog.create_namespace("sales")
    catalog.create_namespace("sales.eu")
    catalog.create_table("sales.eu.towns", towns.schema).append(towns)
    return properties


@pytest.fixture(scope="session")
def shared_flags(tmp_path_factory, kinds, lake):
    path = tmp_path_factory.mktemp("kinds") / "kinds.parquet"
    pq.write_table(kinds, path)
    tables = [f"orders={ORDERS}", f"kinds={path}", f"k_nds={path}", f'odd "name={path}']
    return [*(f"--table={table}" for table in tables), *(f"--catalog=lake.{key}={lake[key]}" for key in lake)]


@pytest.fixture(scope="session")
def shared(shared_flags):
    """A read-only server without credentials, for tests that need no other."""
    with Server(NILAS, *shared_flags) as server:
        yield server


@pytest.fixture
def db(shared):
    with connect(shared.port) as connection:
        yield connection


@pytest.fixture
def serve():
    """Starts servers that have the table orders."""
    with contextlib.ExitStack() as servers:
        yield lambda *flags, **variables: servers.enter_context(
            Server(NILAS, "-t", f"orders={ORDERS}", *flags, **variables)
        )
