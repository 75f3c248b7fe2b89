"""Draws docs/performance.svg from the summary table of docs/performance.md."""

import math
import re
from dataclasses import dataclass
from html import escape
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs/performance.md"
CHART = PAGE.with_suffix(".svg")
TITLE = "Times as fast as the fastest peer, on a logarithmic scale"
SERIES = {"first": "First run", "warm": "Warm"}

WIDTH, MARGIN, ROOM_FOR_FIGURE = 720, 20, 40
TOP, ROW, BAR, BOTTOM = 44, 54, 13, 32
# The chart has a background of its own, since a page's theme need not be that of the system.
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 } .small { font-size: 11px } .title { font-weight: 600 }
.paper { fill: #ffffff } .grid { stroke: #d1d9e0 } .tie { stroke: #59636e }
.first { fill: #0b62c4 } .warm { fill: #d97a00 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .paper { fill: #0d1117 } .grid { stroke: #30363d } .tie { stroke: #9198a1 }
  .first { fill: #58a6ff } .warm { fill: #f0a63c }
}
"""


@dataclass(frozen=True)
class Workload:
    """A row of the summary, with its leads as they are written."""

    name: str
    figures: list[str]


def value(figure: str) -> float:
    """A lead as a number."""
    if not re.fullmatch(r"\d[\d,]*(\.\d+)?", figure) or not (lead := float(figure.replace(",", ""))):
        raise ValueError(f"{figure!r} in the summary is not a positive number")
    return lead


def summary(page: str) -> list[Workload]:
    """The first table under the heading `Summary`."""
    section = page.partition("\n## Summary\n")[2].partition("\n## ")[0]
    table = re.search(r"(^\|.*\n?){3,}", section, re.MULTILINE)
    if table is None:
        raise ValueError("the page has no table under '## Summary'")
    header, _, *rows = ([cell.strip() for cell in line.strip("| ").split("|")] for line in table[0].splitlines())
    return [Workload(row[0].replace("`", ""), [row[header.index(name)] for name in SERIES.values()]) for row in rows]


def text(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    """A label."""
    return f'<text x="{x:.1f}" y="{y:.1f}" class="{style}" text-anchor="{anchor}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, style: str) -> str:
    """A filled rectangle."""
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" class="{style}"/>'


def draw(workloads: list[Workload]) -> str:
    """Bars start at 1, a tie, so that a loss points left."""
    leads = [value(figure) for workload in workloads for figure in workload.figures]
    low, high = min(1, *leads), max(2, *leads)
    left, right = MARGIN + (ROOM_FOR_FIGURE if low < 1 else 0), WIDTH - MARGIN - ROOM_FOR_FIGURE
    floor = TOP + ROW * len(workloads)

    def x(lead: float) -> float:
        return left + (right - left) * math.log(lead / low) / math.log(high / low)

    parts = [box(0, 0, WIDTH, floor + BOTTOM, "paper"), text(MARGIN, 26, TITLE, "title")]
    for start, (style, name) in zip((WIDTH - 180, WIDTH - 85), SERIES.items(), strict=True):
        parts += [box(start, 15, BAR, BAR, style), text(start + BAR + 6, 26, name)]
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    for tick in (tick for power in powers for step in (1, 2, 5) if low <= (tick := step * 10.0**power) <= high):
        style = "tie" if tick == 1 else "grid"
        parts.append(f'<path d="M{x(tick):.1f} {TOP}V{floor}" class="{style}"/>')
        parts.append(text(x(tick), floor + 16, f"{tick:g}", "small", "middle"))
    for number, workload in enumerate(workloads):
        top = TOP + ROW * number
        parts.append(text(x(1) + 6 if low == 1 else MARGIN, top + 14, workload.name))
        for place, (style, figure) in enumerate(zip(SERIES, workload.figures, strict=True)):
            y, end = top + 20 + place * (BAR + 1), x(value(figure))
            parts.append(box(min(end, x(1)), y, abs(end - x(1)), BAR, style))
            gap, anchor = (5, "start") if value(figure) >= 1 else (-5, "end")
            parts.append(text(end + gap, y + BAR - 2, figure, "small", anchor))
    size = f'width="{WIDTH}" height="{floor + BOTTOM}" viewBox="0 0 {WIDTH} {floor + BOTTOM}"'
    head = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img">', f"<title>{TITLE}</title>"]
    return "\n".join([*head, f"<style>{STYLE}</style>", *parts, "</svg>\n"])


def current() -> str:
    """The chart of the page as it stands."""
    return draw(summary(PAGE.read_text(encoding="utf-8")))


if __name__ == "__main__":
    CHART.write_text(current(), encoding="utf-8")
