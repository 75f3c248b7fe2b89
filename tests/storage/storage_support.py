"""Runs the binary with storage properties, and writes what it reads."""

import io
import os
import re
import subprocess
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.parquet as pq

from seaweed import BUCKET

# Only a hang reaches it.
TIMEOUT_S = 120


@dataclass(frozen=True)
class Nilas:
    binary: str
    properties: dict[str, str] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    flags: tuple[str, ...] = ()

    def using(self, *flags, properties=None, environment=None):
        properties, environment = self.properties | (properties or {}), self.environment | (environment or {})
        return replace(self, flags=self.flags + flags, properties=properties, environment=environment)

    def command(self, sql):
        storage = [f"--storage={name}={value}" for name, value in self.properties.items()]
        return [self.binary, "--format=csv", *storage, *self.flags, "-c", sql]

    def run(self, sql):
        environment = os.environ | self.environment
        return subprocess.run(self.command(sql), env=environment, capture_output=True, text=True, timeout=TIMEOUT_S)

    def output(self, sql):
        done = self.run(sql)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def rows(self, sql):
        """The lines of the answer, without its header."""
        return self.output(sql).splitlines()[1:]

    def error(self, sql):
        done = self.run(sql)
        assert done.returncode == 1, done
        assert "panicked" not in done.stderr
        return done.stderr

    def counters(self, sql, settings=""):
        plan = self.output(f"{settings} EXPLAIN ANALYZE {sql}")
        return {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)\b", plan)}


def parquet(columns, **layout):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer, **layout)
    return buffer.getvalue()


def ids(*values):
    return parquet({"id": pa.array(values, pa.int64())})


def put(seaweed, objects):
    client = seaweed.client()
    for key, body in objects.items():
        client.put_object(Bucket=BUCKET, Key=key, Body=body)


def folder_objects(folder, key):
    return {f"{key}/{file.relative_to(folder)}": file.read_bytes() for file in folder.rglob("*") if file.is_file()}
