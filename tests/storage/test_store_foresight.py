"""Columns and deletes that are asked for together with their file's footer."""

import numpy as np
import pytest
from storage_support import folder_objects, put

import iceberg_files as files
from iceberg_table import Table
from workloads import ORDERS, orders

ROWS = 100_000
SUMS = "SELECT count(*), sum(id), sum(cents), max(status) FROM t"


def swap_sizes(file):
    values = [size["value"] for size in file["column_sizes"]]
    sizes = [size | {"value": value} for size, value in zip(file["column_sizes"], reversed(values), strict=True)]
    return file | {"column_sizes": sizes}


def double_sizes(file):
    sizes = [size | {"value": 2 * size["value"]} for size in file["column_sizes"]]
    return file | {"column_sizes": sizes, "file_size_in_bytes": 2 * file["file_size_in_bytes"]}


def drop_a_column(file):
    first, *others = file["column_sizes"]
    return file | {"column_sizes": [first | {"value": first["value"] - 1000}, {"key": 99, "value": 1000}, *others]}


# How a manifest describes its file, the rows of a row group, and whether the columns are then guessed.
MANIFESTS = {
    "true": (lambda file: file, ROWS, True),
    "split": (lambda file: file, ROWS // 2, False),
    "no-sizes": (lambda file: file | {"column_sizes": None}, ROWS, False),
    "other-order": (swap_sizes, ROWS, True),
    "shifted": (drop_a_column, ROWS, True),
    "past-the-end": (double_sizes, ROWS, True),
    "hidden-split": (lambda file: file | {"split_offsets": [4]}, ROWS // 4, True),
}


@pytest.fixture(scope="module")
def tables(seaweed, tmp_path_factory):
    made = {}
    for name, (describe, group_rows, _) in MANIFESTS.items():
        table = Table(tmp_path_factory.mktemp(name), ORDERS, version=3)
        file = files.data(table, orders(np.random.default_rng(7), np.arange(ROWS)), row_group_size=group_rows)
        table.commit([describe(file)])
        table.commit(files.deletion_vectors(table, [(file, np.arange(0, ROWS, 7))]))
        table.publish()
        put(seaweed, folder_objects(table.root, f"foresight/{name}"))
        made[name] = table.root
    return made


def on_store(nilas, name):
    return nilas.using(f"--table=t=s3://data/foresight/{name}")


@pytest.mark.parametrize("name", MANIFESTS)
def test_no_manifest_changes_the_answer(nilas, tables, name):
    assert on_store(nilas, name).output(SUMS) == nilas.using(f"--table=t={tables[name]}").output(SUMS)
    assert on_store(nilas, name).counters(SUMS)["files_foreseen"] == MANIFESTS[name][2]


@pytest.mark.usefixtures("tables")
def test_a_true_guess_costs_no_request_and_no_byte(nilas):
    guessed, asked = (on_store(nilas, name).counters(SUMS) for name in ("true", "no-sizes"))
    assert guessed["requests"] == asked["requests"]
    assert guessed["bytes_fetched"] == pytest.approx(asked["bytes_fetched"], abs=200)


@pytest.mark.usefixtures("tables")
def test_a_guess_that_is_a_little_off_costs_only_that_much(nilas):
    guessed, asked = (on_store(nilas, name).counters(SUMS) for name in ("shifted", "no-sizes"))
    assert guessed["bytes_fetched"] <= asked["bytes_fetched"] + 3 * 1000


@pytest.mark.usefixtures("tables")
def test_footer_columns_and_deletes_are_under_way_at_once(nilas, proxy):
    others = []

    def note(request):
        if request.target.endswith((".parquet", ".puffin")):
            others.append(proxy.under_way)

    proxy.delay_s, proxy.fault = 0.5, note
    on_store(nilas, "true").output("SELECT sum(id) FROM t")
    assert others == [1, 2, 3]


@pytest.mark.usefixtures("tables")
@pytest.mark.parametrize(
    ("sql", "settings", "foreseen"),
    [
        ("SELECT sum(cents) FROM t WHERE id >= 0", "", 1),
        ("SELECT sum(cents) FROM t WHERE id >= 50", "", 0),
        ("SELECT cents FROM t LIMIT 5", "", 0),
        ("SELECT sum(cents) FROM t", "SET nilas.read_ahead = false;", 0),
    ],
)
def test_nothing_is_guessed_that_the_footer_might_spare(nilas, sql, settings, foreseen):
    assert on_store(nilas, "true").counters(sql, settings)["files_foreseen"] == foreseen
