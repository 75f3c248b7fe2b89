"""TPC-DS's tables and queries, from DuckDB's tpcds extension."""

from pathlib import Path

from engines import literal
from tpch_kit import duckdb_with

# A quotient may be cut off after six decimal places. Query 58 then multiplies one by 100, and 66 adds two.
TOLERANCES = {58: 2e-4, 66: 2e-6}


def generate(scale: float, folder: Path) -> None:
    """Writes one Parquet file for each table."""
    folder.mkdir()
    with duckdb_with("tpcds") as db:
        db.execute(f"SET temp_directory = {literal(folder / 'spill')}")
        db.execute(f"CALL dsdgen(sf = {scale})")
        for (name,) in db.execute("SHOW TABLES").fetchall():
            db.execute(f"COPY {name} TO {literal(folder / f'{name}.parquet')}")


def queries() -> dict[int, str]:
    """The queries by number."""
    with duckdb_with("tpcds") as db:
        texts = db.execute("SELECT query_nr, query FROM tpcds_queries()").fetchall()
    return {number: sql.strip().rstrip(";") for number, sql in texts}
