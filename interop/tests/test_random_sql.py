"""A slice of the random queries, and proof that their judge can tell a wrong answer."""

from collections import Counter

import duckdb

import nilas
from random_sql.compare import Verdict, judge, verdicts


def test_no_answer_differs_from_duckdbs_and_few_queries_fail():
    judged = [outcome for seed in range(6) for outcome in verdicts(seed)]
    assert [report for verdict, report in judged if verdict is Verdict.DIFFERENT] == []
    tally = Counter(verdict for verdict, _ in judged)
    assert tally[Verdict.SAME] > len(judged) / 4
    assert tally[Verdict.REFUSED] + tally[Verdict.FAILED] + tally[Verdict.SKIPPED] < len(judged) / 15


def test_another_answer_or_an_error_is_noticed():
    with duckdb.connect() as reference, nilas.connect(configured_catalogs=False) as connection:
        assert judge("SELECT 7 / 2", reference, {"on": connection})[0] is Verdict.DIFFERENT
        assert judge("SELECT hash(1)", reference, {"on": connection})[0] is Verdict.FAILED
