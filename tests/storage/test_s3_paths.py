"""Files, folders, globs and Iceberg tables on a real S3 server."""

import io

import pyarrow.parquet as pq
import pytest
from storage_support import ids, put

from proxy import answer

SALES = ["290,44805,5"]
TOTALS = "SELECT count(*), sum(id), count(DISTINCT shop) FROM '{}'"


def test_a_table_is_read_by_its_folder_or_its_metadata(nilas, sales):
    folder = sales.location()
    paths = [folder, f"{folder}/", f"{folder}/metadata", sales.metadata_location]
    for path in paths + [folder.replace("s3:", scheme) for scheme in ("s3a:", "s3n:")]:
        assert nilas.rows(TOTALS.format(path)) == SALES, path


def test_keys_are_taken_literally(nilas, seaweed, sales):
    recorded = {task.file.file_path for task in sales.scan().plan_files()}
    assert any("%2F" in path for path in recorded)
    assert set(nilas.rows(f"SELECT DISTINCT _file FROM '{sales.location()}'")) == recorded
    names = ["a b", "a%20b", "a+b", "100%", "é", "q?x=1", "#1", "[1]", "*", "{x}~^`|<>", "a&b;c=d@e:f"]
    put(seaweed, {f"odd/{name}.parquet": ids(id) for id, name in enumerate(names)})
    script = " UNION ALL ".join(
        f"SELECT {id} AS n, id FROM 's3://data/odd/{name}.parquet'" for id, name in enumerate(names)
    )
    assert nilas.rows(f"{script} ORDER BY 1") == [f"{id},{id}" for id in range(len(names))]
    assert nilas.rows("SELECT count(*) FROM 's3://data/odd'") == [str(len(names))]


def test_keys_with_a_control_character_or_an_empty_part_are_read(nilas, seaweed, proxy):
    put(seaweed, {"nested\x1fname/a b.parquet": ids(7)})
    assert nilas.rows("FROM 's3://data/nested\x1fname/a b.parquet'") == ["7"]
    # SeaweedFS cannot store an empty part.
    whole = answer("206 Partial Content", ids(8), f"Content-Range: bytes 0-{len(ids(8)) - 1}/{len(ids(8))}\r\n")
    proxy.fault = lambda request: whole if request.target == "/data/a//b.parquet" else None
    assert nilas.rows("FROM 's3://data/a//b.parquet'") == ["8"]


@pytest.fixture(scope="module")
def tree(seaweed, tmp_path_factory):
    """The same files in a local folder and in the bucket."""
    names = ["a.parquet", "b.pq", "_c.parquet", ".d.parquet", "e.parquet.tmp", "x/a.parquet", "x/y/a.parquet"]
    names += ["x/_tmp/a.parquet", "x/000000_0", "x/f.dat", "z/b.parquet", "d[1]/a.parquet", "xy/a.parquet"]
    names += ["hive/k=1/a.parquet", "hive/k=a%2Fb/a.parquet"]
    objects = {name: ids(id) for id, name in enumerate(names)} | {"x/_SUCCESS": b"", "x/notes.txt": b"no table"}
    folder = tmp_path_factory.mktemp("tree")
    for name, body in objects.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(body)
    put(seaweed, {f"tree/{name}": body for name, body in objects.items()} | {"tree/x/": b"", "tree/x/empty/": b""})
    return folder


@pytest.mark.parametrize(
    "path",
    [
        *("a.parquet", "x", "x/", "x/_tmp", "hive", "hive/k=1", "d[1]", "d[1]/*.parquet", "*.parquet", "[ab].p*", "_*"),
        *("?/a.parquet", "x/**", "x/**/a.parquet", "[xz]", "x*/a.parquet", "hive/*/*.parquet", "hive/**/*.parquet"),
    ],
)
def test_folders_and_globs_give_what_local_ones_do(nilas, tree, path):
    local, remote = (nilas.output(f"FROM '{root}/{path}' ORDER BY id") for root in (tree, "s3://data/tree"))
    assert remote == local
    assert len(local.splitlines()) > 1


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("s3://data/gone.parquet", "there is no such file or folder"),
        ("s3://data/tree/*.orc", "no file matches the pattern"),
        ("s3://data/tree/a[", "neither a file nor a valid pattern"),
        ("s3://data/tree/x/../a.parquet", "are not supported"),
        ("s3://no-bucket/a.parquet", "NoSuchBucket"),
        ("s3://bad bucket/a.parquet", "a bucket's name"),
        pytest.param(f"s3://data/{'é' * 15_000}", "longer than the limit of 4096 bytes", id="long"),
        ("s3://data/empty.parquet", "does not end as a Parquet file does"),
    ],
)
def test_what_is_not_there_is_named(nilas, seaweed, tree, path, words):
    put(seaweed, {"empty.parquet": b""})
    error = nilas.error(f"FROM '{path}'")
    assert words in error
    assert path in error


def test_a_tables_files_do_not_pass_for_plain_ones(nilas, sales):
    for path in ("s3://data/warehouse", "s3://data/warehouse/*/*/data", f"{sales.location()}/**/*.parquet"):
        assert "covers the Iceberg table" in nilas.error(f"FROM '{path}'"), path
    assert "metadata" in nilas.error(f"FROM '{sales.location()}/metadata/*.json'")
    assert "deletes are not applied" in nilas.run(f"SELECT count(*) FROM '{sales.location()}/data'").stderr


def test_reading_needs_no_right_to_list(nilas, proxy, sales, changed, tree):
    denied = answer("403 Forbidden", b"<Error><Code>AccessDenied</Code></Error>")
    proxy.fault = lambda request: denied if "list-type" in request.target else None
    assert nilas.rows("FROM 's3://data/tree/a.parquet'") == ["0"]
    assert nilas.rows(TOTALS.format(sales.metadata_location)) == SALES
    count = "SELECT count(*) FROM '{}'"
    assert nilas.rows(count.format(changed.url)) == nilas.rows(count.format(changed.local))
    assert "AccessDenied" in nilas.error("FROM 's3://data/tree/x'")


def test_a_session_sees_a_replaced_object(nilas):
    script = "COPY (SELECT {0} AS id) TO 's3://data/again.parquet'; FROM 's3://data/again.parquet';"
    lines = nilas.output(script.format(111) + script.format(222)).splitlines()
    assert [line for line in lines if line in ("111", "222")] == ["111", "222"]


@pytest.mark.parametrize("key", ["copied.parquet", "sales\x1feu/copied.parquet"])
def test_a_large_file_is_uploaded_in_parts(nilas, seaweed, proxy, events, key):
    nilas.output(f"COPY (SELECT *, number * 3 AS more FROM '{events.url}') TO 's3://data/{key}'")
    written = pq.read_table(io.BytesIO(seaweed.client().get_object(Bucket="data", Key=key)["Body"].read()))
    assert (len(written), written["number"].to_numpy().sum()) == (events.rows, events.total)
    assert sum("partNumber" in request.target for request in proxy.requests) > 1


def test_a_failed_upload_leaves_nothing(nilas, seaweed, proxy, events):
    proxy.fault = lambda request: answer("400 Bad Request") if "partNumber=2" in request.target else None
    error = nilas.error(f"COPY (SELECT *, number * 3 AS more FROM '{events.url}') TO 's3://data/failed.parquet'")
    assert "cannot write 's3://data/failed.parquet'" in error
    client = seaweed.client()
    assert "Contents" not in client.list_objects_v2(Bucket="data", Prefix="failed")
    assert "Uploads" not in client.list_multipart_uploads(Bucket="data")
