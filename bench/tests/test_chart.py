"""The chart shows the summary of docs/performance.md."""

from xml.etree import ElementTree

import pytest

import chart

PAGE = "# Page\n\n## Summary\n\n| Workload | Warm | First run |\n|---|--:|--:|\n| a < b | {} | 4 |\n\n## Next\n"


def test_the_chart_is_up_to_date():
    assert chart.CHART.read_text(encoding="utf-8") == chart.current(), "run python3 bench/chart.py"


def test_bars_are_logarithmic_and_a_loss_points_left():
    svg = ElementTree.fromstring(chart.draw(chart.summary(PAGE.format("0.5"))))
    *_, first, warm = ((float(bar.get("x")), float(bar.get("width"))) for bar in svg.findall("{*}rect"))
    assert first[1] == pytest.approx(2 * warm[1], abs=0.2)
    assert sum(warm) == pytest.approx(first[0], abs=0.2)
    assert "a < b" in [label.text for label in svg.findall("{*}text")]


@pytest.mark.parametrize(("page", "error"), [(PAGE.format("fast"), "'fast'"), ("# Page\n", "no table")])
def test_a_summary_that_cannot_be_drawn_is_refused(page, error):
    with pytest.raises(ValueError, match=error):
        chart.draw(chart.summary(page))
