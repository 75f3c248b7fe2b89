"""This version reads and writes the warehouses that it and earlier versions wrote. These answers must never change."""

import fcntl
import shutil
from pathlib import Path

import pytest
from table_audit import audit
from table_support import Warehouse

KEPT = sorted(path.parent for path in (Path(__file__).parents[2] / "fixtures/warehouses").glob("*/catalog.db"))
PLACE = Path("/tmp/nilas-fixture")
ROWS = [(1, "new", "2026-01-01", None), (3, "paid", "2026-02-01", None), (4, "new", None, None)]


@pytest.fixture(params=KEPT, ids=lambda path: path.name)
def kept(binary, tmp_path, request):
    """A copy, linked to from the place that its tables record. Test runs take turns at that place."""
    copy = shutil.copytree(request.param, tmp_path / "copy")
    with PLACE.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if PLACE.is_symlink():
            PLACE.unlink()
        PLACE.symlink_to(copy)
        yield Warehouse(binary, PLACE)
        PLACE.unlink()


def test_the_first_warehouse_is_kept():
    assert "0.1.0" in [path.name for path in KEPT]


@pytest.mark.parametrize("table", ["default.v1", "sales.v2", "sales.v3"])
def test_it_is_read_and_written(kept, table):
    now, tagged = kept.results(f"FROM {table} ORDER BY id; SELECT id FROM {table} VERSION AS OF 'loaded' ORDER BY id")
    assert (now, tagged) == (ROWS, [(1,), (2,), (3,), (4,)])
    after = kept.rows(f"""INSERT INTO {table} (id) VALUES (5); DELETE FROM {table} WHERE id = 1;
        UPDATE {table} SET cents = id * 100; OPTIMIZE {table};
        CALL expire_snapshots('{table}', TIMESTAMP '2200-01-01 00:00:00'); SELECT id, cents FROM {table} ORDER BY id""")
    assert after == [(3, 300), (4, 400), (5, 500)]
    assert kept.rows(f"SELECT id FROM {table} VERSION AS OF 'loaded' ORDER BY id") == tagged
    audit(kept.table(table.partition(".")[2]))


def test_row_ids_go_on_from_where_they_were(kept):
    rows = kept.rows("INSERT INTO sales.v3 (id) VALUES (5); SELECT id, _row_id FROM sales.v3 ORDER BY id")
    assert rows[:3] == [(1, 0), (3, 2), (4, 3)]
    assert rows[3][1] > 3
