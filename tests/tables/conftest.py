from importlib import resources

import duckdb
import pytest
from table_support import Warehouse


@pytest.fixture
def lake(binary, tmp_path):
    return Warehouse(binary, tmp_path / "lake")


@pytest.fixture(scope="session")
def duck():
    """DuckDB, with the Iceberg extension from its Python package."""
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as db:
        for name in ("avro", "iceberg"):
            package = resources.files(f"duckdb_extension_{name}")
            db.load_extension(str(package / f"extensions/v{duckdb.__version__}/{name}.duckdb_extension"))
        db.execute("SET TimeZone = 'UTC'")
        yield db
