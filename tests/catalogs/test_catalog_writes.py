"""Writes through each kind of catalog, and commits whose answer never comes."""

from urllib.parse import quote

import pyarrow as pa
import pytest
from catalog_support import PASSWORD
from pyiceberg.catalog import load_catalog

import proxy as proxies
from proxy import Fault
from write_sequence import Case, Run, check_rows

BUCKET = "writes"


@pytest.fixture(scope="module")
def rest(seaweed):
    return seaweed.table_bucket(BUCKET)


@pytest.fixture(params=["sqlite", "postgresql", "rest"])
def properties(request, tmp_path):
    if request.param == "rest":
        return request.getfixturevalue("rest")
    uri = f"sqlite:///{tmp_path}/catalog.db"
    if request.param == "postgresql":
        postgres, database = request.getfixturevalue("postgres"), tmp_path.name
        postgres.execute(f'CREATE DATABASE "{database}"')
        uri = f"postgresql+psycopg2://ann:{quote(PASSWORD, safe='')}@127.0.0.1:{postgres.port}/{database}"
    return {"type": "sql", "uri": uri, "warehouse": f"file://{tmp_path}/tables"}


def flags(properties):
    return [f"--catalog=prod.{key}={value}" for key, value in properties.items()]


def test_random_statements_and_pyiceberg_takes_its_turn(user, properties):
    user.configure(prod=properties)
    user.rows("CREATE SCHEMA prod.random")
    nilas = [user.binary, *flags(properties)]
    run = Run(nilas, "prod.random.t", Case(2, ("bucket(3, id)",)), seed=1)
    run.advance(8)
    run.advance(8)
    run.check_refs()
    catalog = load_catalog("prod", **properties)
    rows = catalog.load_table("random.t").scan().to_arrow().to_pylist()
    check_rows("PyIceberg", (list(row.values()) for row in rows), run.model.rows, list(run.model.columns))

    user.rows("CREATE TABLE prod.random.turns AS SELECT value AS id FROM range(3)")
    catalog.load_table("random.turns").append(pa.table({"id": [3, 4]}))
    assert user.rows("DELETE FROM prod.random.turns WHERE id % 2 = 1") == [["2"]]
    assert sorted(catalog.load_table("random.turns").scan().to_arrow()["id"].to_pylist()) == [0, 2, 4]
    user.rows("CREATE OR REPLACE TABLE prod.random.turns AS SELECT 'new' AS word")
    assert catalog.load_table("random.turns").scan().to_arrow().to_pylist() == [{"word": "new"}]

    user.rows("DROP TABLE prod.random.t; DROP TABLE prod.random.turns; DROP SCHEMA prod.random")
    assert ("random",) not in catalog.list_namespaces()


@pytest.fixture
def table(user, rest, request):
    """A REST catalog's table with the ids 0 to 9, in two files."""
    name = "".join(filter(str.isalnum, request.node.name.lower()))[-50:]
    user.configure(prod=rest)
    user.rows(f"""CREATE SCHEMA IF NOT EXISTS prod.faults; USE prod.faults;
        CREATE TABLE t{name} AS SELECT value AS id FROM range(5); INSERT INTO t{name} SELECT value FROM range(5, 10)""")
    return f"prod.faults.t{name}"


@pytest.fixture
def watched(rest):
    with proxies.running(int(rest["uri"].rpartition(":")[2])) as proxy:
        yield proxy


def through(proxy):
    return flags({"uri": proxy.endpoint, "rest.client.max-retries": 1})


def ids(user, table):
    return [int(value) for (value,) in user.rows(f"FROM {table} ORDER BY id")]


def objects(seaweed, table):
    listed = seaweed.client().list_objects_v2(Bucket=BUCKET, Prefix="faults/" + table.rpartition(".")[2])
    return {item["Key"] for item in listed["Contents"]}


@pytest.mark.parametrize("fault", [Fault.LOST_ANSWER, Fault.RESET, Fault.ERROR_500])
def test_an_unknown_outcome_deletes_nothing_and_says_so(user, seaweed, table, watched, fault):
    """The catalog is out of reach from the commit on. Only where the answer was lost has it acted."""
    at_commit = set()

    def fail(request):
        if request.method == "POST" and not at_commit:
            at_commit.update(objects(seaweed, table))
            return fault
        return Fault.RESET if at_commit else None

    before, watched.fault = objects(seaweed, table), fail
    message = user.error(f"UPDATE {table} SET id = 10 WHERE id = 0", *through(watched))
    assert "unknown" in message
    assert before < at_commit <= objects(seaweed, table)
    assert [request.method for request in watched.requests].count("POST") == 1
    assert ids(user, table) == list(range(1, 11) if fault is Fault.LOST_ANSWER else range(10))


def test_a_commit_whose_answer_is_lost_is_found_and_not_made_twice(user, table, watched):
    watched.fault = lambda request: Fault.LOST_ANSWER if request.method == "POST" else None
    assert user.rows(f"INSERT INTO {table} VALUES (10)", *through(watched)) == [["1"]]
    assert ids(user, table) == list(range(11))


def test_a_refused_commit_takes_its_files_back(user, seaweed, table, watched):
    refusal = proxies.answer("403 Forbidden", b'{"error": {"message": "not yours", "type": "Forbidden", "code": 403}}')
    before, watched.fault = objects(seaweed, table), lambda request: refusal if request.method == "POST" else None
    assert "not yours" in user.error(f"UPDATE {table} SET id = 10 WHERE id = 0", *through(watched))
    assert objects(seaweed, table) == before
    assert ids(user, table) == list(range(10))


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("DELETE FROM {} WHERE id % 2 = 1", "OPTIMIZE {}", [0, 2, 4, 6, 8]),
        ("OPTIMIZE {}", "DELETE FROM {} WHERE id % 2 = 1", [0, 2, 4, 6, 8]),
        ("DELETE FROM {} WHERE id > 2", "INSERT INTO {} VALUES (20)", [0, 1, 2]),
        ("UPDATE {} SET id = id + 1 WHERE id > 7", "DELETE FROM {} WHERE id = 8", [*range(8), 10]),
    ],
    ids=["delete", "optimize", "phantom", "update"],
)
def test_a_statement_that_is_overtaken_acts_as_if_it_came_second(user, table, watched, ours, theirs, expected):
    overtaken = []

    def overtake(request):
        if request.method == "POST" and not overtaken:
            overtaken.append(user.run(theirs.format(table)))

    watched.fault = overtake
    user.rows(ours.format(table), *through(watched))
    assert [done.returncode for done in overtaken] == [0]
    assert ids(user, table) == expected
