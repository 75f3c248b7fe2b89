"""Many clients mix good queries, bad ones, cancels and dropped connections, while the server's memory is watched.

Every answer is checked against NumPy's, and every failure against the error that it should be.
"""

import argparse
import contextlib
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from adbc_driver_manager import AdbcStatement, Error

from serving import ENDLESS, SILENT, Relay, Server, connect

CLIENTS = 32
GROUPS = 50
# Fewer than the clients, so that statements queue.
TURNS = 8
# Memory is flat if the last third of the run holds no more than this, against the middle third.
GROWTH, SLACK_BYTES = 1.1, 16 << 20
BAD = {
    "SELEC 1": "syntax error",
    "SELECT nothing FROM t": "nothing",
    "SELECT sum(amount / (id - id)) FROM t": "division by zero",
    "SELECT CAST(label AS INT) FROM t": "cast",
    "SELECT * FROM 'other.parquet'": "path or URL",
    "CREATE TABLE u AS SELECT 1": "read-only",
}
# What a read fails with: the driver's own error, or pyarrow's.
FAILURES = (Error, OSError, pa.ArrowException)


class WrongError(Exception):
    """The server gave a wrong answer, or the wrong error."""


def check(what: str, found: object, expected: object) -> None:
    """Raises unless the two are equal."""
    if found != expected:
        raise WrongError(f"{what}: expected {str(expected)[:200]}, but found {str(found)[:200]}")


class Client:
    """One client, with a time zone and a view of its own. Each public method is one of its moves."""

    def __init__(self, port: int, number: int, table: pa.Table) -> None:
        self.port, self.number, self.table = port, number, table
        self.group, self.amount = table["grp"].to_numpy(), table["amount"].to_numpy()
        self.rng = np.random.default_rng(number)
        self._connect()

    def _connect(self) -> None:
        self.connection = connect(self.port)
        self._ask(f"SET TIME ZONE '+00:{self.number:02}'")
        self._ask(f"CREATE VIEW mine AS SELECT {self.number} AS number")

    def _ask(self, sql: str, *parameters: object) -> pa.Table:
        with self.connection.cursor() as cursor:
            return cursor.execute(sql, parameters).fetch_arrow_table()

    def _rows(self, sql: str, *parameters: object) -> list[tuple[object, ...]]:
        return list(zip(*(column.to_pylist() for column in self._ask(sql, *parameters).columns), strict=True))

    def _any_row(self) -> int:
        return int(self.rng.integers(1, len(self.table)))

    def groups(self) -> None:
        """An aggregate."""
        end = self._any_row()
        sums = np.bincount(self.group[:end], self.amount[:end])
        expected = [(group, int(sums[group])) for group in np.unique(self.group[:end]).tolist()]
        check("groups", self._rows("SELECT grp, sum(amount) FROM t WHERE id < ? GROUP BY 1 ORDER BY 1", end), expected)

    def rows(self) -> None:
        """A sorted result of many batches."""
        start, length = self._any_row(), len(self.table) // 4
        found = self._ask("SELECT * FROM t WHERE id >= ? AND id < ? ORDER BY id", start, start + length)
        check("rows", found.equals(self.table.slice(start, length)), True)

    def join(self) -> None:
        """A join."""
        group = int(self.rng.integers(GROUPS))
        found = self._rows("SELECT sum(b.amount) FROM t a JOIN t b ON b.id = a.id + 1 WHERE a.grp = ?", group)
        check("join", found, [(int(self.amount[1:][self.group[:-1] == group].sum()),)])

    def settings(self) -> None:
        """The client's own view and time zone."""
        found = self._rows("SELECT number, extract(minute FROM TIMESTAMPTZ '2026-01-01 00:00:00Z') FROM mine")
        check("settings", found, [(self.number, self.number)])

    def bad(self) -> None:
        """A statement that fails as it is parsed, planned or run."""
        sql, outcome = str(self.rng.choice(list(BAD))), "no error"
        try:
            self._ask(sql)
        except FAILURES as error:
            outcome = BAD[sql] if BAD[sql] in str(error) else str(error)
        check(sql, outcome, BAD[sql])

    def cancel(self) -> None:
        """A query that is cancelled while it computes."""
        with self.connection.cursor() as cursor:
            cursor.execute(SILENT)
            time.sleep(self.rng.random() / 50)
            cursor.adbc_cancel()

    def abandon(self) -> None:
        """A result that is closed after its first batch."""
        with self.connection.cursor() as cursor:
            first = cursor.execute(ENDLESS).fetch_record_batch().read_next_batch()
            check("first batch", first.column(0).to_pylist()[:3], [0, 1, 2])

    def drop(self) -> None:
        """A connection that is cut in the middle of a query, whose result must not seem complete."""
        with (
            contextlib.closing(Relay(self.port)) as relay,
            connect(relay.port) as connection,
            # A cursor would prepare the statement, and then need the connection to close it.
            AdbcStatement(connection.adbc_connection) as statement,
        ):
            statement.set_sql_query(str(self.rng.choice([SILENT, ENDLESS])))
            result, outcome = statement.execute_query()[0], "a complete result"
            time.sleep(self.rng.random() / 50)
            relay.close()
            try:
                pa.table(result)
            except FAILURES:
                outcome = "an error"
        check("a cut result", outcome, "an error")

    def reconnect(self) -> None:
        """A new connection in place of the old."""
        self.connection.close()
        self._connect()


ANSWERS = (Client.groups, Client.rows, Client.join, Client.settings)
MOVES: list[Callable[[Client], None]] = [
    *ANSWERS * 3,
    *[Client.bad] * 3,
    *(Client.cancel, Client.abandon, Client.drop, Client.reconnect),
]


@dataclass(frozen=True)
class Report:
    """The moves that went as they should, what went wrong, and the resident bytes second by second."""

    moves: Counter[str]
    faults: list[str]
    resident: list[int]

    def thirds(self) -> list[float]:
        """The median of the resident bytes in each third of the run."""
        return [statistics.median(part.tolist()) for part in np.array_split(np.array(self.resident), 3)]

    def is_flat(self) -> bool:
        """Whether memory stopped growing after the first third."""
        _, middle, last = self.thirds()
        return last <= middle * GROWTH + SLACK_BYTES


def soak(binary: str, seconds: float, rows: int, folder: Path) -> Report:
    """Runs the clients for `seconds`, and until each move has been made, on a table that it writes in `folder`."""
    rng = np.random.default_rng(1)
    ids, groups = np.arange(rows), rng.integers(GROUPS, size=rows)
    labels = [f"a label too long to lie in its view {group}" for group in groups]
    table = pa.table({"id": ids, "grp": groups, "amount": rng.integers(10_000, size=rows), "label": labels})
    pq.write_table(table, folder / "t.parquet", row_group_size=rows // 8)
    flags = ["--memory-limit", "256M", "--threads", 2, "--max-queries", TURNS, "--max-clients", 3 * CLIENTS]
    stop, moves, faults, resident = threading.Event(), list[str](), list[str](), list[int]()

    def play(number: int) -> None:
        client, move = Client(server.port, number, table), MOVES[number % len(MOVES)]
        while True:
            try:
                move(client)
                moves.append(move.__name__)
            except (WrongError, *FAILURES) as error:
                faults.append(f"client {number}, {move.__name__}: {error}")
            if stop.is_set():
                return client.connection.close()
            move = MOVES[client.rng.integers(len(MOVES))]

    with Server(binary, "-t", f"t={folder / 't.parquet'}", *flags) as server, ThreadPoolExecutor(CLIENTS) as pool:
        players, end = [pool.submit(play, number) for number in range(CLIENTS)], time.monotonic() + seconds
        try:
            while time.monotonic() < end or len(resident) < 3:
                time.sleep(1)
                resident.append(server.resident_bytes())
        finally:
            stop.set()
        for player in players:
            player.result()
        # A statement that was never freed would still be running, and be halted by the end of the drain.
        server.process.terminate()
        if server.wait() != 0:
            faults.append("the server did not stop cleanly")
        late = ("Unavailable", "DeadlineExceeded", "Internal")
        faults += [f"in the log: {event}" for event in server.events() if event.get("status") in late]
    return Report(Counter(moves), faults, resident)


def main() -> int:
    """Prints the report, and fails on any fault or on growing memory."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nilas", default="nilas", help="the binary (default: the one on PATH)")
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--rows", type=int, default=400_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        report = soak(options.nilas, options.seconds, options.rows, Path(folder))
    print(f"Answers checked: {sum(report.moves[move.__name__] for move in ANSWERS):,}")
    print("Moves:", ", ".join(f"{name} {count:,}" for name, count in sorted(report.moves.items())))
    tenths = np.array_split(np.array(report.resident) / 2**20, min(10, len(report.resident)))
    print("Resident MiB, the median of each tenth:", " ".join(f"{np.median(part):.0f}" for part in tenths))
    print(f"Resident MiB at most: {max(report.resident) / 2**20:.0f}; {'flat' if report.is_flat() else 'GROWING'}")
    print(f"Faults: {len(report.faults)}", *report.faults[:20], sep="\n")
    return 0 if report.is_flat() and not report.faults else 1


if __name__ == "__main__":
    sys.exit(main())
