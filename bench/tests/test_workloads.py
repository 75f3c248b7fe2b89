"""PyIceberg reads the generated tables as they are described."""

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyiceberg.table import StaticTable

import workloads
from engines import metadata_file

SHRINK = 1000


def load(query):
    return StaticTable.from_metadata(metadata_file(query.table))


def test_both_delete_styles_remove_the_same_share_of_the_same_rows(tmp_path):
    queries = {query.name: query for query in workloads.deletes(tmp_path, SHRINK)}
    positions, vectors = (
        load(queries[workloads.scan_name(style, 7)]).scan().to_arrow().sort_by("id")
        for style in workloads.DELETE_STYLES
    )
    assert positions.to_pydict() == vectors.to_pydict()
    assert len(positions) / 8000 == pytest.approx(0.93, abs=0.01)


def test_the_scale_query_is_ruled_out_by_bounds_alone(tmp_path):
    table = load(workloads.planning_scale(tmp_path, 400)[-1])
    assert pc.sum(table.inspect.manifests()["added_data_files_count"]).as_py() == 250
    assert len(list(table.scan("id = -1").plan_files())) == 0
    assert len(list(table.scan("id = 249999").plan_files())) == 1


def test_readings_have_four_rows_an_hour_and_files_that_share_a_sensor(tmp_path):
    table = load(workloads.rollups(tmp_path, SHRINK)[0])
    rows = table.scan().to_arrow()
    hours = rows.append_column("hour", pc.floor_temporal(rows["ts"], unit="hour")).group_by(["sensor", "hour"])
    assert hours.aggregate([("reading", "count")])["reading_count"].to_pylist() == [4] * 8000
    assert len(list(table.scan("sensor = 0").plan_files())) == 7


def test_data_is_written_again_only_after_an_unfinished_attempt(tmp_path):
    def interrupted(path):
        (path / "partial").mkdir(parents=True)
        raise OSError("disk full")

    path = tmp_path / "table"
    with pytest.raises(OSError, match="disk full"):
        workloads.once(path, interrupted)
    workloads.once(path, lambda path: path.mkdir())
    workloads.once(path, interrupted)
    assert list(path.iterdir()) == []


def test_tpch_on_iceberg_lacks_a_twentieth_of_its_rows(tmp_path):
    tables = workloads.tpch_iceberg(tmp_path, SHRINK)[4].table
    live = {name: len(StaticTable.from_metadata(metadata_file(tables[name])).scan().to_arrow()) for name in tables}
    assert (live["orders"], live["customer"], live["supplier"], live["nation"]) == (14_250, 1_425, 95, 25)


def test_clicks_have_a_heavy_head_and_a_long_tail(tmp_path):
    views = pq.read_table(workloads.clicks(tmp_path, SHRINK)[0].table)
    counts = pc.value_counts(views["url"]).field("counts").to_pylist()
    assert len(views) == 10_000
    assert max(counts) > 100
    assert counts.count(1) > 1_000
    assert len(views.group_by(["url", "title"]).aggregate([])) == len(counts)
