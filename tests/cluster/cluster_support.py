"""Puts tables on the S3 server, and compares the workers' answers with one machine's."""

import time
from collections import Counter
from pathlib import Path

from seaweed import BUCKET
from serving import PATIENCE_S

ROOT = Path(__file__).parents[2]


def storage_flags(seaweed, endpoint=None):
    return [f"--storage={name}={value}" for name, value in seaweed.properties(endpoint).items()]


def upload(seaweed, path, key):
    """Copies a file or a folder to `key`, and returns its URL."""
    client = seaweed.client()
    for file in [path] if path.is_file() else filter(Path.is_file, path.rglob("*")):
        client.put_object(Bucket=BUCKET, Key=str(key / file.relative_to(path)), Body=file.read_bytes())
    return f"s3://{BUCKET}/{key}"


def check(alone, workers, sql, ordered=False):
    """The report of `sql` on `workers`, who must have run it and must give the rows of one machine."""
    expected, cluster = alone.rows(sql), alone.on(workers)
    found = cluster.rows(sql)
    assert expected
    assert (found == expected) if ordered else (Counter(found) == Counter(expected)), sql
    report = cluster.report(sql)
    assert report.total("bytes_gathered") > 0
    return report


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
