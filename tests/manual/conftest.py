"""A reader of the manual: a folder with the files, tables and servers that its examples name."""

import datetime
import functools
import gzip
import shutil
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from seaweed import BUCKET
from serving import PATIENCE_S, ROOT, environment

TEXT_FILES = {
    "events.csv": "id,isin\n1,X\n",
    "export.txt": "day;cents\n01/02/2026;5\n",
    "prices.csv": "isin,price\nX,1.5\n",
    "regions.csv": "customer,region\n" + "".join(f"{customer},north\n" for customer in range(100)),
}


class Reader:
    """Runs commands in the folder. `stand_ins` replaces the hosts and values that cannot be had here."""

    def __init__(self, binary, folder, variables):
        self.binary, self.folder, self.stand_ins = binary, folder, {}
        self.variables = variables | {"HOME": str(folder), "PYICEBERG_HOME": str(folder)}

    def adapt(self, example):
        return functools.reduce(lambda text, pair: text.replace(*pair), self.stand_ins.items(), example)

    def run(self, *command, typed=""):
        options = {"cwd": self.folder, "env": environment(**self.variables), "timeout": PATIENCE_S}
        done = subprocess.run(command, input=typed, capture_output=True, text=True, **options)
        assert done.returncode == 0, f"{command}: {done.stderr}"
        return done.stdout

    def sql(self, text):
        return self.run(self.binary, "--warehouse", "lake", "--format", "csv", "-c", text)


def write_files(folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    for name in ("dir", "events", "logs"):
        (folder / name).mkdir()
    for name, text in TEXT_FILES.items():
        (folder / name).write_text(text)
    (folder / "logs/a.jsonl.gz").write_bytes(gzip.compress(b'{"level": "info"}\n'))
    for name in ("events.parquet", "events/part-0.parquet"):
        pq.write_table(pa.table({"id": range(20), "isin": ["X", "Y"] * 10}), folder / name)
    for key in (1, 5, 9):
        pq.write_table(pa.table({"k": [key], "ts": [datetime.datetime(2026, 1, 1)]}), folder / f"dir/{key}.parquet")
    (folder / ".pyiceberg.yaml").write_text(
        f"catalog:\n  prod:\n    uri: sqlite:///{folder}/prod.db\n    warehouse: file://{folder}/prod\n"
    )


def write_tables(reader):
    """Makes `orders` in the warehouse and in the catalog `prod`, and returns the stand-ins for their histories."""
    reader.sql("CREATE SCHEMA prod.sales")
    stand_ins = {"INTERVAL '1 day'": "INTERVAL '0 days'"}
    for table, before in (("orders", "orders VERSION AS OF "), ("prod.sales.orders", "'prod.sales.orders', ")):
        reader.sql(f"CREATE TABLE {table} AS FROM 'examples/orders'; ALTER TABLE {table} CREATE TAG audit")
        first = reader.sql(f"SELECT snapshot_id FROM {table}$snapshots").split()[1]
        reader.sql(f"DELETE FROM {table} WHERE id % 7 = 0")
        stand_ins[f"{before}7913840218"] = before + first
    return stand_ins


def upload(seaweed, folder):
    client = seaweed.client()
    keys = {"manual/events/day=1/0.parquet": folder / "events.parquet"}
    for file in filter(lambda path: path.is_file(), (folder / "examples/orders").rglob("*")):
        name = file.relative_to(folder / "examples")
        keys |= {f"manual/{name}": file, f"manual/sales/{name}": file}
    for key, file in keys.items():
        client.put_object(Bucket=BUCKET, Key=key, Body=file.read_bytes())


@pytest.fixture(scope="module")
def reader(binary, seaweed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    reader = Reader(binary, folder, seaweed.environment())
    write_files(folder)
    upload(seaweed, folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=folder)) as web:
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        reader.stand_ins = write_tables(reader) | {"https://example.com/": f"http://127.0.0.1:{web.server_port}/"}
        reader.stand_ins |= dict.fromkeys(("s3://lake/", "gs://lake/", "s3://bucket/"), f"s3://{BUCKET}/manual/")
        yield reader
        web.shutdown()
