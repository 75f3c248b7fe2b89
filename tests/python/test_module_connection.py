"""Options, exceptions, and the package itself."""

import doctest
import importlib.metadata
import pickle
import re
import subprocess
import sys

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog

import nilas


def test_each_kind_of_failure_has_its_exception(db, tmp_path):
    (tmp_path / "torn.parquet").write_bytes(b"PAR1" + b"\xff" * 100 + b"PAR1")
    for statement, error in [
        ("SELEC 1", nilas.InvalidError),
        ("SELECT * FROM orders TABLESAMPLE (5)", nilas.UnsupportedError),
        (f"FROM '{tmp_path}/torn.parquet'", nilas.DamagedError),
        (f"FROM '{tmp_path}/absent.parquet'", nilas.StorageError),
    ]:
        with pytest.raises(nilas.Error) as caught:
            db.sql(statement).fetchall()
        copy = pickle.loads(pickle.dumps(caught.value))
        assert (type(copy), str(copy)) == (error, str(caught.value))


@pytest.mark.parametrize("limit", [1 << 20, "1M", "0.5 MiB"])
def test_memory_limit(limit):
    db = nilas.connect(memory_limit=limit, configured_catalogs=False)
    db.sql("CREATE TABLE small AS FROM range(1000)")
    with pytest.raises(nilas.MemoryLimitError):
        db.sql("CREATE TABLE large AS FROM range(1000000)")


def test_threads():
    db = nilas.connect(threads=3, configured_catalogs=False)
    assert db.sql("SHOW datafusion.execution.target_partitions").fetchone()[1] == "3"


def test_warehouse_and_catalogs(tmp_path):
    properties = {"uri": f"sqlite:///{tmp_path}/catalog.db", "warehouse": str(tmp_path)}
    catalog = SqlCatalog("nilas", **properties)
    catalog.create_namespace("shop")
    catalog.create_table("shop.t", pa.schema({"n": pa.int64()})).append(pa.table({"n": [7]}))
    for options in ({"warehouse": tmp_path}, {"catalogs": {"nilas": properties}}):
        assert nilas.connect(configured_catalogs=False, **options).sql("FROM nilas.shop.t").fetchall() == [(7,)]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"threads": 0}, ValueError, "threads"),
        ({"threads": "2"}, TypeError, "threads"),
        ({"threads": 10**6}, nilas.InvalidError, "threads"),
        ({"memory_limit": "lots"}, ValueError, "memory_limit"),
        ({"memory_limit": "99999999999T"}, ValueError, "memory_limit"),
        ({"catalogs": {"lake": "uri"}}, TypeError, "lake"),
        ({"storage": {"s3.secret-access-key": b"hunter2"}}, TypeError, "s3.secret-access-key"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message) as caught:
        nilas.connect(configured_catalogs=False, **options)
    assert "hunter2" not in str(caught.value)


def test_a_result_outlives_its_connection(db):
    result = db.sql("SELECT value FROM range(200000)")
    db.close()
    with pytest.raises(nilas.StateError, match="connection is closed"):
        db.sql("SELECT 1")
    assert len(result.to_arrow()) == 200_000


def test_a_statement_takes_effect_though_its_result_is_not_read(db, tmp_path):
    db.sql(f"COPY (FROM orders) TO '{tmp_path}/orders.parquet'")
    assert db.sql(f"SELECT count(*) FROM '{tmp_path}/orders.parquet'").fetchone() == (322,)


def test_no_other_library_is_needed(run_script):
    lines = run_script("""
        import sys
        sys.modules.update(dict.fromkeys(["numpy", "pandas", "polars", "pyarrow", "pyiceberg"]))
        import nilas
        result = nilas.connect(configured_catalogs=False).sql("SELECT $1", [[7]])
        try:
            result.to_arrow()
        except ImportError as error:
            print(error)
        print(result.fetchall())
    """)
    assert lines == ["to_arrow() needs pyarrow: pip install pyarrow", "[([7],)]"]


def test_polars_needs_no_pyarrow(run_script):
    lines = run_script("""
        import sys
        sys.modules["pyarrow"] = None
        import nilas, polars
        db = nilas.connect(configured_catalogs=False)
        db.register("t", polars.DataFrame({"word": ["a"]}))
        print(db.sql("FROM t").to_polars().rows())
    """)
    assert lines == ["[('a',)]"]


def test_the_distribution_requires_nothing():
    assert importlib.metadata.version("nilas-sql") == nilas.__version__
    assert all("extra ==" in requirement for requirement in importlib.metadata.requires("nilas-sql"))


def test_the_stubs_match_the_compiled_module(tmp_path):
    settings = tmp_path / "mypy.ini"
    settings.write_text("[mypy]\n[mypy-pandas.*,polars.*,pyarrow.*]\nfollow_imports=skip\nignore_missing_imports=True")
    command = [sys.executable, "-m", "mypy.stubtest", "--mypy-config-file", settings, "nilas._native"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_examples_in_the_documentation_run(orders, monkeypatch):
    monkeypatch.chdir(orders.parents[1])
    assert doctest.testmod(nilas) == (0, 4)
    manual = (orders.parents[1] / "docs/python.md").read_text()
    sessions = "\n".join(re.findall(r"```pycon\n(.*?)```", manual, re.DOTALL))
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(sessions, {}, "manual", None, 0))
    assert outcome.attempted > 0
    assert outcome.failed == 0
