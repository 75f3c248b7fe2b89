"""The arithmetic behind published figures."""

import pytest

import report
from engines import Result
from measure import Timing, summarise


def timing(first, warm, peak=0):
    return Timing(first, warm, peak)


def test_warm_is_the_median_of_each_rounds_best_later_run():
    rounds = [Result([], [1, 5, 4], 10), Result([], [9, 2, 3], 30), Result([], [8, 7, 6], 20)]
    assert summarise(rounds) == Timing(first=8, warm=4, peak_bytes=30)


def test_the_lead_takes_the_fastest_correct_peer_for_first_and_warm_apart():
    timings = {"nilas": timing(2, 1), "a": timing(4, 4), "b": timing(8, 0.5), "c": "wrong answer"}
    assert report.lead(timings) == (2, 0.5)


def test_the_mean_is_geometric_and_needs_every_query():
    suite = {"x": {"nilas": timing(1, 1), "a": timing(2, 1)}, "y": {"nilas": timing(1, 1), "a": timing(8, 9)}}
    assert report.mean_lead(suite) == pytest.approx((4, 3))
    assert report.mean_lead(suite | {"z": {"nilas": "wrong answer", "a": timing(1, 1)}}) is None


def test_delete_cost_is_over_the_scan_without_deletes():
    suite = {"scan none 0%": {"nilas": timing(2, 1)}, "scan vectors 7%": {"nilas": timing(3, 1.1)}}
    assert "| scan vectors 7% | 1.50 / 1.10 |" in report.delete_cost(suite)


def test_planning_growth_is_between_the_two_largest_tables():
    sizes = {"1": timing(1, 1, 10), "10": timing(2, 1, 20), "100": timing(18, 5, 60)}
    table = report.planning_scale({name: {"nilas": value} for name, value in sizes.items()})
    assert table.endswith("| **100 over 10** | 9.00 / 5.00 | 3.00 |")
