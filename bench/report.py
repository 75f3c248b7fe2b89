"""Turns timings into Markdown. Each function takes the timings of a suite's queries, by name."""

import statistics
from collections.abc import Iterable

from measure import Timing, Timings
from workloads import DELETE_STYLES, scan_name

Suite = dict[str, Timings]
Pair = tuple[float, float]


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    """A table with names in its first column and figures in the others."""
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))


def milliseconds(timing: Timing | str | None) -> str:
    """First / warm."""
    if not isinstance(timing, Timing):
        return "left out" if timing is None else "failed"
    return " / ".join(f"{s * 1000:,.{int(s < 0.01)}f}" for s in (timing.first, timing.warm))


def megabytes(size: int) -> str:
    """In units of 10^6 bytes."""
    return f"{size / 1e6:,.0f}"


def ratios(pair: Pair | None) -> str:
    """First / warm."""
    return "" if pair is None else f"{pair[0]:.2f} / {pair[1]:.2f}"


def over(timing: Timing, base: Timing) -> Pair:
    """How many times as long as `base`."""
    return timing.first / base.first, timing.warm / base.warm


def ours(suite: Suite) -> dict[str, Timing]:
    """The timings of nilas, for the queries that it got right."""
    return {name: timing for name, timings in suite.items() if isinstance(timing := timings.get("nilas"), Timing)}


def lead(timings: Timings) -> Pair | None:
    """The time of the fastest correct peer over that of nilas. First and warm runs each have their own fastest peer."""
    correct = {engine: timing for engine, timing in timings.items() if isinstance(timing, Timing)}
    base = correct.pop("nilas", None)
    if base is None or not correct:
        return None
    firsts, warms = zip(*(over(peer, base) for peer in correct.values()), strict=True)
    return min(firsts), min(warms)


def mean_lead(suite: Suite) -> Pair | None:
    """The geometric mean of the leads. There is none unless every query has one."""
    leads = [pair for timings in suite.values() if (pair := lead(timings))]
    if len(leads) < len(suite):
        return None
    firsts, warms = zip(*leads, strict=True)
    return statistics.geometric_mean(firsts), statistics.geometric_mean(warms)


def failures(suite: Suite) -> list[str]:
    """Why each failed cell failed."""
    return [
        f"- {engine} on `{name}`: {timing}"
        for name, timings in suite.items()
        for engine, timing in timings.items()
        if isinstance(timing, str)
    ]


def race(suite: Suite, engines: list[str]) -> str:
    """Every engine's times, with the lead and the peak memory of nilas."""
    engines = [engine for engine in engines if any(engine in timings for timings in suite.values())]
    peaks = {name: timing.peak_bytes for name, timing in ours(suite).items()}
    rows = [
        [
            name,
            *(milliseconds(timings.get(engine)) for engine in engines),
            ratios(lead(timings)),
            megabytes(peaks[name]) if name in peaks else "",
        ]
        for name, timings in suite.items()
    ]
    highest = megabytes(max(peaks.values())) if peaks else ""
    rows.append(["**Mean lead, highest peak**", *[""] * len(engines), ratios(mean_lead(suite)), highest])
    return table(["Query", *engines, "Lead", "nilas peak MB"], rows)


def delete_cost(suite: Suite) -> str:
    """The scans with 7% of rows deleted, against the scan without deletes. Empty unless they were run."""
    timings, base = ours(suite), scan_name("none", 0)
    names = [name for style in DELETE_STYLES if (name := scan_name(style, 7)) in timings]
    if base not in timings or not names:
        return ""
    rows = ([name, ratios(over(timings[name], timings[base]))] for name in names)
    return table(["nilas", "Time over the scan without deletes"], rows)


def planning_scale(suite: Suite) -> str:
    """Time and memory by the number of files, and the growth between the two largest tables."""
    timings = ours(suite)
    rows = [[name, milliseconds(timing), megabytes(timing.peak_bytes)] for name, timing in timings.items()]
    if len(timings) >= 2:
        *_, (small_name, small), (large_name, large) = timings.items()
        growth = [ratios(over(large, small)), f"{large.peak_bytes / small.peak_bytes:.2f}"]
        rows.append([f"**{large_name} over {small_name}**", *growth])
    return table(["Files", "nilas", "nilas peak MB"], rows)
