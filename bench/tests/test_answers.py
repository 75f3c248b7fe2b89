"""A reference answer allows every right result of an ordered query, and no other."""

from itertools import permutations

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import answers

ROWS = [("1", "a"), ("2", "b"), ("2", "c"), ("2", "c"), ("2", None), ("3", "d")]


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"k": [int(k) for k, _ in ROWS], "v": [v for _, v in ROWS]}), path)
    return path


@pytest.mark.parametrize(
    ("cut", "window"),
    [("", slice(None)), ("LIMIT 2", slice(2)), ("LIMIT 9", slice(9)), ("LIMIT 3 OFFSET 3", slice(3, 6))],
)
@pytest.mark.parametrize(("order", "key"), [("ORDER BY -(k + 1)", lambda row: -int(row[0])), ("", lambda row: 0)])
def test_exactly_the_results_of_some_sort_are_allowed(table, order, key, cut, window):
    answer = answers.compute(table, f"SELECT k, v FROM (SELECT * FROM t ORDER BY v) {order} {cut}")
    right = {tuple(sorted(rows, key=key)[window]) for rows in permutations(ROWS)}
    tried = {rows for length in range(len(ROWS) + 1) for rows in permutations(ROWS, length)}
    assert {rows for rows in tried if answer.allows(list(rows))} == right


def test_a_tie_far_past_the_limit_is_followed_to_its_end():
    answer = answers.compute({}, "SELECT range FROM range(2000) ORDER BY range // 1000 LIMIT 2")
    assert answer.allows([("500",), ("999",)])
    assert not answer.allows([("500",), ("1000",)])
    assert not answer.allows([("500",), ("500",)])


@pytest.mark.parametrize(
    ("row", "allowed"),
    [
        (("0.333333", "1000000000000.0002", "5", "07"), True),
        (("0.3333", "1e12", "5.00", "07"), False),
        (("0.333333", "1.00001e12", "5.00", "07"), False),
        (("0.333333", "1e12", "5.0000001", "07"), False),
        (("0.333333", "1e12", "5.00", "7"), False),
        (("0.333333", None, "5.00", "07"), False),
        (("third", "1e12", "5.00", "07"), False),
        (("0.333333", "1e12", "five", "07"), False),
        (("0.333333", "1e12", "5.00"), False),
    ],
)
def test_only_floats_may_differ_and_only_in_their_last_digits(row, allowed):
    assert answers.compute({}, "SELECT 1 / 3, 1e12, 5.00, '07'").allows([row]) == allowed


def test_an_answer_is_kept_for_its_own_text(table, tmp_path):
    sql, folder = "SELECT * FROM t ORDER BY k LIMIT 2", tmp_path / "answers"
    expected = answers.compute(table, sql)
    assert answers.cached(folder, table, sql) == expected
    assert answers.cached(folder, table, "SELECT count(*) FROM t").allows([("6",)])
    table.unlink()
    assert answers.cached(folder, table, sql) == expected
