"""The manual's examples run in order, and end with the output that it shows."""

import re
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs/writing-tables.md"
EXAMPLE = re.compile(r"```sql\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)


def test_the_examples_print_what_the_manual_shows(lake):
    examples = EXAMPLE.findall(MANUAL.read_text())
    assert any(shown for _, shown in examples)
    for sql, shown in examples:
        printed = [line for line in lake.output(sql, "table").splitlines() if line.startswith(("+", "|"))]
        lines = shown.splitlines()
        assert printed[len(printed) - len(lines) :] == lines, sql
