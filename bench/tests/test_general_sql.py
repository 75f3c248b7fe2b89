"""The binary named by NILAS gives DuckDB's answers to the queries of TPC-DS and of the clicks suite."""

import os

import pytest

import answers
import clicks_kit
import engines
import workloads

NILAS = os.environ.get("NILAS", "target/debug/nilas")
# Scale factor 0.01, and 20,000 page views.
TPCDS_SHRINK, CLICKS_SHRINK = 100, 500
# At this size these find no row, or only NULL and 0. `race.py tpcds` checks them at scale factor 1.
FIND_NOTHING = {3, 4, 8, 10, 11, 13, 16, 19, 23, 24, 25, 30, 31, 32, 37, 38, 39, 41, 44, 49, 54, 58, 64, 65, 73, 74}
FIND_NOTHING |= {82, 83, 85, 88, 90, 91, 92, 93, 94, 95, 96}


@pytest.fixture(scope="module")
def tpcds(tmp_path_factory):
    return {query.name: query for query in workloads.tpcds(tmp_path_factory.mktemp("tpcds"), TPCDS_SHRINK)}


@pytest.fixture(scope="module")
def clicks(tmp_path_factory):
    return {query.name: query for query in workloads.clicks(tmp_path_factory.mktemp("clicks"), CLICKS_SHRINK)}


def check(query, finds_something=True):
    answer = answers.compute(query.table, query.sql)
    expected = [row for _, tied in answer.runs for row in tied]
    assert any(value not in (None, "0") for row in expected for value in row) == finds_something
    found = engines.nilas(engines.Job(query.table, query.sql, 1, NILAS)).rows
    assert answer.allows(found, query.tolerance), f"{query.sql}\nfound {found}\nexpected {expected}"


@pytest.mark.parametrize("number", range(1, 100))
def test_tpcds(tpcds, number):
    check(tpcds[f"q{number}"], number not in FIND_NOTHING)


@pytest.mark.parametrize("name", clicks_kit.QUERIES)
def test_clicks(clicks, name):
    check(clicks[name])
