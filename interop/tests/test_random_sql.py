"""A slice of the random queries, and proof that their judge can tell a wrong answer."""

from collections import Counter

import nilas
from random_sql.cases import Cases, answer
from random_sql.compare import Verdict, judge, verdicts


def test_no_answer_differs_from_duckdbs_and_few_queries_fail(tmp_path_factory):
    judged = [outcome for seed in range(6) for outcome in verdicts(seed, tmp_path_factory.mktemp("tables"))]
    assert [report for verdict, report in judged if verdict is Verdict.DIFFERENT] == []
    tally = Counter(verdict for verdict, _ in judged)
    assert tally[Verdict.SAME] > len(judged) * 2 / 3
    assert tally[Verdict.REFUSED] + tally[Verdict.FAILED] + tally[Verdict.SKIPPED] < len(judged) / 15


def test_duckdb_is_asked_again_without_its_optimizer(tmp_path):
    # With its optimizer, DuckDB 1.5.5 lets NULL pass this test.
    sql = "SELECT count(*) - count(c16) FROM a WHERE date_trunc('month', c16) <> TIMESTAMP '1970-01-06 06:00:00'"
    cases = Cases(736, tmp_path)
    assert answer(sql, cases.reference()) != [(0,)] == cases.unoptimized(sql)


def test_another_answer_or_an_error_is_noticed():
    with nilas.connect(configured_catalogs=False) as connection:
        assert judge("SELECT [7 / 2]", [([3],)], {"on": connection})[0] is Verdict.SAME
        assert judge("SELECT [7 / 2]", [([3.5],)], {"on": connection})[0] is Verdict.DIFFERENT
        ordered = "SELECT value FROM range(2) ORDER BY 1 DESC NULLS LAST"
        assert judge(ordered, [(1,), (0,)], {"on": connection})[0] is Verdict.SAME
        assert judge(ordered, [(0,), (1,)], {"on": connection})[0] is Verdict.DIFFERENT
        assert judge("SELECT hash(1)", [(1,)], {"on": connection})[0] is Verdict.FAILED
