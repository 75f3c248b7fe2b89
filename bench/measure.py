"""Times engines on one query, each run in a new process, and counts only runs whose answer is right."""

import math
import multiprocessing
import statistics
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection

from answers import RATIO_TOLERANCE
from engines import ENGINES, TIMEOUT_S, Job, Result, Row

# One first run, and two warm ones.
REPEAT = 3
ERROR_CHARACTERS = 200


@dataclass(frozen=True)
class Timing:
    """Seconds, as medians over the rounds, and the highest peak of memory in any round."""

    first: float
    warm: float
    peak_bytes: int


# For each engine, its timing or why it has none.
Timings = dict[str, Timing | str]


def reply(pipe: Connection, engine: str, job: Job) -> None:
    """Runs in the new process."""
    try:
        pipe.send(ENGINES[engine](job))
    except BaseException as error:  # A panic in a peer's Rust code is not an Exception.
        pipe.send(f"error: {' '.join(str(error).split())[:ERROR_CHARACTERS]}")


def isolated(engine: str, job: Job, patience_s: int = TIMEOUT_S) -> Result | str:
    """The engine's result from a process of its own, or what went wrong."""
    context = multiprocessing.get_context("forkserver")
    # Arrow and PyIceberg are loaded beforehand, so that importing them is no part of a peer's first run.
    context.set_forkserver_preload(["workloads"])
    answers, pipe = context.Pipe(duplex=False)
    child = context.Process(target=reply, args=(pipe, engine, job))
    child.start()
    pipe.close()
    try:
        answer: Result | str = answers.recv() if answers.poll(patience_s) else f"error: no answer in {patience_s} s"
    except EOFError:
        answer = "error: the process crashed"
    finally:
        answers.close()
        child.kill()
        child.join()
    return answer


def summarise(results: list[Result]) -> Timing:
    """In each round, the first run is the first in its process, and the warm one is the best of those after it."""
    return Timing(
        first=statistics.median(result.seconds[0] for result in results),
        warm=statistics.median(min(result.seconds[1:]) for result in results),
        peak_bytes=max(result.peak_bytes for result in results),
    )


def same_rows(found: list[Row], expected: list[Row], ratios: tuple[int, ...] = ()) -> bool:
    """Whether these are the same rows in any order, exactly but for the columns numbered in `ratios`.

    Those hold quotients, whose digits SQL leaves to the engine. The other columns must tell the rows apart.
    """

    def exact(row: Row) -> Row:
        return tuple(value for column, value in enumerate(row) if column not in ratios)

    def close(a: str | None, b: str | None) -> bool:
        return a == b if a is None or b is None else math.isclose(float(a), float(b), abs_tol=RATIO_TOLERANCE)

    if Counter(map(exact, found)) != Counter(map(exact, expected)):
        return False
    partners = {exact(row): row for row in expected}
    return all(close(row[column], partners[exact(row)][column]) for row in found for column in ratios)


def measure(engines: list[str], job: Job, is_right: Callable[[list[Row]], bool], rounds: int) -> Timings:
    """Engines take turns within a round, so that a drift in the machine's speed falls on them all."""
    results: dict[str, list[Result]] = {engine: [] for engine in engines}
    problems: dict[str, str] = {}
    for _ in range(rounds):
        for engine in engines:
            if engine in problems:
                continue
            result = isolated(engine, job)
            if isinstance(result, str):
                problems[engine] = result
            elif not is_right(result.rows):
                problems[engine] = "wrong answer"
            else:
                results[engine].append(result)
    return {engine: problems.get(engine) or summarise(results[engine]) for engine in engines}
