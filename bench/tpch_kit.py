"""TPC-H's tables, from the `tpchgen-cli` package, and its queries, from DuckDB's tpch extension."""

import re
import subprocess
import sys
from importlib import resources
from pathlib import Path
from typing import Any

from engines import is_iceberg

# For each query that divides, the columns of its answer that hold quotients.
RATIOS = {1: (6, 7, 8), 8: (1,), 14: (0,), 17: (0,)}
# The share of the stock that query 11 asks for at scale factor 1. The specification divides it by the scale factor.
STOCK_SHARE = "0.0001000000"


def generate(scale: float, folder: Path) -> None:
    """Writes one Parquet file for each table."""
    generator = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([generator, "parquet", "--scale-factor", str(scale), "--output-dir", folder], check=True)


def tables(folder: Path, sql: str) -> dict[str, Path]:
    """The Parquet files or Iceberg tables in `folder` that `sql` names."""
    found = (path for path in sorted(folder.iterdir()) if path.suffix == ".parquet" or is_iceberg(path))
    return {path.stem: path for path in found if re.search(rf"\b{path.stem}\b", sql)}


def duckdb_with(extension: str) -> Any:
    """A connection to DuckDB, with an extension loaded from its Python package."""
    import duckdb

    package = Path(str(resources.files(f"duckdb_extension_{extension}")))
    db = duckdb.connect()
    db.execute("SET enable_progress_bar = false")
    db.load_extension(str(package / f"extensions/v{duckdb.__version__}/{extension}.duckdb_extension"))
    return db


def queries(scale: float) -> dict[int, str]:
    """The queries by number."""
    with duckdb_with("tpch") as db:
        texts = db.execute("SELECT query_nr, query FROM tpch_queries()").fetchall()
    # Below a tenth, the share would grow so large that no part has it.
    share = f"{float(STOCK_SHARE) / max(scale, 0.1):.10f}"
    return {number: sql.strip().rstrip(";").replace(STOCK_SHARE, share) for number, sql in texts}
