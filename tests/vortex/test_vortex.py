"""vortex-data reads the Vortex files that nilas writes, and nilas reads them from a store."""

import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import vortex as vx

FIXTURES = Path(__file__).parents[2] / "fixtures/vortex"


def run(binary, sql):
    done = subprocess.run([binary, "--format", "csv", "-c", sql], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def copied(binary, query, path):
    run(binary, f"COPY ({query}) TO '{path}'")
    return vx.open(str(path))


def test_every_type_reads_back_in_vortex_data(binary, tmp_path):
    # nilas reads a UUID as text.
    written = pa.ipc.open_file(FIXTURES / "types.arrow").read_all().drop_columns("id")
    file = copied(binary, f"SELECT * EXCLUDE (id) FROM '{FIXTURES}/types.vortex'", tmp_path / "types.vortex")
    assert file.to_arrow().read_all().to_pylist() == written.to_pylist()


def test_vortex_data_filters_our_dictionaries_and_zones(binary, tmp_path):
    word = "CASE WHEN n % 9 > 0 THEN 'w' || (n * n % 7919 % 300) END"
    file = copied(binary, f"SELECT n, {word} AS s FROM range(50000) AS r(n)", tmp_path / "words.vortex")
    words = [f"w{n * n % 7919 % 300}" if n % 9 else None for n in range(50_000)]
    assert sorted((row["n"], row["s"]) for row in file.to_arrow().read_all().to_pylist()) == list(enumerate(words))
    wanted = (vx.expr.column("s") == "w4") & (vx.expr.column("n") >= 20_000)
    found = file.to_arrow(expr=wanted).read_all()["n"]
    assert sorted(found.to_pylist()) == [n for n in range(20_000, 50_000) if words[n] == "w4"]


def test_no_rows_keep_their_columns(binary, tmp_path):
    rows = copied(binary, "SELECT 1 AS n WHERE false", tmp_path / "none.vortex").to_arrow().read_all()
    assert (rows.column_names, len(rows)) == (["n"], 0)


def test_a_store_sends_only_the_chunks_that_a_query_needs(binary, tmp_path, seaweed, proxy, monkeypatch):
    rng, rows = np.random.default_rng(1), 600_000
    words = np.array([f"w{n * 2:04}" for n in range(300)])[rng.integers(300, size=rows)]
    noise = rng.integers(1 << 40, size=rows)
    path = tmp_path / "remote.vortex"
    vx.io.write(pa.table({"s": words, "noise": noise}), str(path))
    seaweed.client().upload_file(str(path), "data", "vortex/remote.vortex")
    for name, value in seaweed.environment(proxy.endpoint).items():
        monkeypatch.setenv(name, value)
    sql = "SELECT count(*) AS n, sum(noise) AS total FROM 's3://data/vortex/remote.vortex' WHERE s = '{}'"

    assert run(binary, sql.format("w0003")) == "n,total\n0,\n"
    assert proxy.bytes_sent < path.stat().st_size / 10
    assert run(binary, sql.format("w0004")) == f"n,total\n{(words == 'w0004').sum()},{noise[words == 'w0004'].sum()}\n"
