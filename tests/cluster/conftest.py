import contextlib
import datetime
import decimal
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cluster_support import ROOT, storage_flags

from workers import Coordinator, Worker


@pytest.fixture(scope="session")
def lake(tmp_path_factory):
    """A folder that the shared workers may read."""
    return tmp_path_factory.mktemp("lake")


@pytest.fixture(scope="session")
def workers(binary, lake, seaweed):
    """Three workers that read the lake, the fixtures and s3://data/cluster. Their numbers of threads differ."""
    allowed = [f"--allow={prefix}" for prefix in (lake, ROOT / "fixtures", ROOT / "examples", "s3://data/cluster")]
    with contextlib.ExitStack() as stack:
        flags = [*allowed, *storage_flags(seaweed)]
        yield [stack.enter_context(Worker(binary, *flags, "--threads", threads)) for threads in (1, 2, 3)]


@pytest.fixture
def start(binary):
    """Starts workers that end with the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags, **variables: stack.enter_context(Worker(binary, "--threads=2", *flags, **variables))


@pytest.fixture(scope="session")
def alone(binary, lake):
    """One machine with the tables f, of 12,000 facts in four files of three row groups, and d, of 60 rows."""
    chance = random.Random(1)

    def column(values, rows=3_000):
        return [chance.choice([None] if chance.random() < 0.05 else values) for _ in range(rows)]

    for number in range(4):
        ids = range(number * 3_000, number * 3_000 + 3_000)
        facts = {
            "id": ids,
            "k": pa.array(column(range(70)), pa.int32()),
            "word": column(["ash", "birch", "", "a name too long to lie in a view", "Zoë"]),
            "x": column([0.0, -0.0, float("nan"), 1.5, -2.25]),
            "price": pa.array(column([decimal.Decimal(n) / 4 for n in range(-9, 99)]), pa.decimal128(9, 2)),
            "at": pa.array([datetime.datetime(2026, 4, 25) + datetime.timedelta(minutes=n) for n in ids]),
            "zoned": pa.array([1_774_400_000_000_000 + n * 60_000_000 for n in ids], pa.timestamp("us", "UTC")),
            "tags": column([[], [1], [2, None, 3]]),
            "point": column([{"a": 1, "b": "one"}, {"a": 2, "b": None}]),
        }
        (folder := lake / f"f/part={number % 2}").mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(facts), folder / f"{number}.parquet", row_group_size=1_000)
    keys = [None, *range(20, 79)]
    names = {"k": pa.array(keys, pa.int32()), "name": [f"n{n % 7}" for n in range(60)], "x": [0.0, -0.0, 1.5] * 20}
    pq.write_table(pa.table(names), lake / "d.parquet", row_group_size=20)
    return Coordinator(binary).using("-t", f"f={lake}/f", "-t", f"d={lake}/d.parquet")
