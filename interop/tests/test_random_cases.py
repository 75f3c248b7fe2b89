"""The random queries are worth asking: most have rows, and those cover SQL's features and types."""

import datetime as dt
import re
import uuid
from decimal import Decimal

import pytest

from random_sql.cases import QUERIES_FOR_EACH_SEED, Cases
from random_sql.tables import KINDS

FEATURES = [
    *(rf"r\d+ {join}JOIN" for join in ("", "LEFT ", "RIGHT ", "FULL ")),
    *("GROUP BY", "ROLLUP|CUBE", "HAVING", "SELECT DISTINCT", r"\(DISTINCT", "FILTER", "LIMIT", r"OVER \("),
    *("IS NULL", "IS NOT DISTINCT FROM", r"CAST\(NULL", "UNION SELECT", "UNION ALL", "INTERSECT", "EXCEPT"),
    *("EXISTS", "LATERAL", r"IN \(SELECT", r"(ANY|ALL) \(SELECT", r"FROM \(SELECT", r"[=<>] \(SELECT"),
    *(r"\.s\.n", r"\.l\[", r"\.m\[", *(rf"\.c{index}\b" for index in range(len(KINDS)))),
]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return [case for seed in range(8) for case in Cases(seed, tmp_path_factory.mktemp("tables"))]


def test_few_answers_are_empty_or_missing(cases):
    assert sum(rows == [] for _, rows in cases) < len(cases) / 4
    assert sum(rows is None for _, rows in cases) < len(cases) / 50


def test_queries_with_rows_cover_each_feature_and_type(cases):
    assert [form for form in FEATURES if not any(rows and re.search(form, sql) for sql, rows in cases)] == []
    seen = {type(value) for _, rows in cases for row in rows or [] for value in row}
    assert seen == {
        type(None),
        bool,
        int,
        float,
        Decimal,
        str,
        bytes,
        dt.date,
        dt.time,
        dt.datetime,
        uuid.UUID,
        list,
        dict,
    }


def test_a_seed_gives_the_same_queries_by_itself(cases, tmp_path):
    assert [sql for sql, _ in Cases(7, tmp_path)] == [sql for sql, _ in cases[-QUERIES_FOR_EACH_SEED:]]
