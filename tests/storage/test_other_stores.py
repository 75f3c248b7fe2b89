"""Google Cloud Storage, Azure and web servers, against stand-ins."""

import base64
from pathlib import Path

import numpy as np
import pytest
from stand_ins import Azure, Gcs, get, serving
from storage_support import folder_objects, ids, parquet

ORDERS = Path(__file__).parents[2] / "examples/orders"
TOTALS = "SELECT count(*), sum(cents) FROM '{}'"
LARGE = parquet({"id": np.arange(100_000)}, compression="none", use_dictionary=False)
# About 10 MB, which is two parts.
WIDE = "SELECT value AS id, repeat('x', 1000) AS text FROM range(10000)"


@pytest.fixture
def objects():
    plain = {f"box/plain/k={id}/a%20b.parquet": ids(id) for id in range(5)}
    return folder_objects(ORDERS, "box/orders") | plain | {"box/large.parquet": LARGE}


def check_store(nilas, root, server):
    assert nilas.rows(TOTALS.format(f"{root}/orders")) == nilas.rows(TOTALS.format(ORDERS))
    for path in ("plain", "plain/*/*.parquet"):
        assert nilas.rows(f"SELECT sum(id), sum(k) FROM '{root}/{path}'") == ["10,10"]
    assert nilas.rows(f"SELECT sum(id) FROM '{root}/large.parquet'") == ["4999950000"]
    assert "there is no such file or folder" in nilas.error(f"FROM '{root}/gone.parquet'")
    nilas.output(f"COPY (SELECT 1 AS id) TO '{root}/small.csv'; COPY ({WIDE}) TO '{root}/wide.csv'")
    assert server.objects["box/small.csv"] == b"id\n1\n"
    assert (server.objects["box/wide.csv"].count(b"x" * 1000 + b"\n"), len(server.parts)) == (10_000, 2)


def test_google_cloud_storage(bare, objects):
    server = Gcs(objects, lambda request: request.headers["Authorization"] == "Bearer hush-right")
    with serving(server) as url:
        nilas = bare.using(properties={"gcs.service.host": url, "gcs.oauth2.token": "hush-right"})
        check_store(nilas, "gs://box", server)
        error = nilas.using(properties={"gcs.oauth2.token": "hush-wrong"}).error("FROM 'gs://box/large.parquet'")
        assert "'gs://box/large.parquet': the server answered 401" in error
        assert "hush" not in error
        server.is_allowed = lambda request: "Authorization" not in request.headers
        anonymous = bare.using(properties={"gcs.service.host": url, "gcs.anonymous": "true"})
        assert anonymous.rows("SELECT count(*) FROM 'gcs://box/plain'") == ["5"]


def test_azure(bare, objects):
    server = Azure(objects, lambda request: request.query.get("sig") == "hush/right")
    with serving(server) as url:
        nilas = bare.using(properties={"adls.account-host": url, "adls.sas-token": "sv=1&sig=hush%2Fright"})
        check_store(nilas, "abfss://box@shop.dfs.core.windows.net", server)
        error = nilas.using(properties={"adls.sas-token": "sig=hush"}).error(
            "FROM 'wasbs://box@shop.blob.x/large.parquet'"
        )
        assert (
            "'wasbs://box@shop.blob.x/large.parquet': the server answered 403 Forbidden (AuthenticationFailed)" in error
        )
        assert "hush" not in error


KEY = base64.b64encode(b"key").decode()


@pytest.mark.parametrize(
    ("properties", "authorization"),
    [
        ({"adls.account-key": KEY}, "SharedKey shop:"),
        ({"adls.connection-string": f"AccountName=shop;AccountKey={KEY}"}, "SharedKey shop:"),
        ({"adls.token": "token"}, "Bearer token"),
        ({"adls.sas-token.shop.dfs.core.windows.net": "sig=own", "adls.sas-token.shopping": "sig=other"}, "own"),
        ({"adls.anonymous": "true"}, "nothing"),
    ],
)
def test_azures_credentials(bare, objects, properties, authorization):
    def is_allowed(request):
        return (request.headers["Authorization"] or request.query.get("sig", "nothing")).startswith(authorization)

    with serving(Azure(objects, is_allowed)) as url:
        nilas = bare.using(properties={"adls.account-host": url, "adls.account-name": "shop", **properties})
        assert nilas.rows("SELECT count(*) FROM 'abfs://box/plain'") == ["5"]


def test_azures_credentials_go_to_no_host_that_only_a_url_names(bare):
    error = bare.using(properties={"adls.token": "token"}).error("FROM 'abfss://box@shop.dfs.localhost/a.parquet'")
    assert "its host is not Azure's" in error


@pytest.mark.parametrize("ranges", [True, False])
def test_a_web_server_with_or_without_ranges(bare, objects, ranges):
    with serving(lambda request: get(request, objects, ranges)) as url:
        assert bare.rows(f"SELECT sum(id) FROM '{url}/box/large.parquet'") == ["4999950000"]
        assert bare.rows(f"FROM '{url}/box/plain/k=3/a%2520b.parquet'") == ["3"]
        assert "404 Not Found" in bare.error(f"FROM '{url}/box/gone.parquet'")
        assert "can only be read" in bare.error(f"COPY (SELECT 1) TO '{url}/box/new.csv'")


def test_a_table_on_a_web_server_is_followed_past_its_hint(bare, objects):
    objects |= {"box/orders/metadata/version-hint.text": b"5", "box/orders/metadata/v5.metadata.json": b"{}"}
    with serving(lambda request: get(request, objects)) as url:
        assert bare.rows(TOTALS.format(f"{url}/box/orders")) == bare.rows(TOTALS.format(ORDERS))


def test_a_password_and_a_signature_are_sent_and_never_shown(bare, objects):
    def guarded(request):
        basic = "Basic " + base64.b64encode(b"me:hush@1").decode()
        is_allowed = request.path.endswith("?sig=hush%2F&a=1") and request.headers["Authorization"] == basic
        return get(request, objects) if is_allowed else (403, b"hush", {})

    objects["box/bad.parquet"] = b"PAR1 and no more"
    with serving(guarded) as url:
        secret = url.replace("//", "//me:hush%401@") + "/box/{}.parquet?sig=hush%2F&a=1"
        large = secret.format("large")
        assert bare.rows(f"SELECT sum(id), min(_file) FROM '{large}'") == [f"4999950000,{url}/box/large.parquet"]
        shown = [bare.output(f"{explain} SELECT sum(id) FROM '{large}'") for explain in ("EXPLAIN", "EXPLAIN ANALYZE")]
        shown += [bare.using(f"--table=t={large}").output("SHOW TABLES; DESCRIBE t; EXPLAIN VERBOSE FROM t")]
        shown += [bare.output(f"EXPLAIN VERBOSE SELECT id + 1 FROM '{large}'; SELECT max(id) FROM '{large}'")]
        shown += [bare.error(f"FROM '{path}'") for path in (secret.format("gone"), secret.format("bad"), f"{large}&b")]
        shown += [bare.error(f"SELECT nothing FROM '{large}'"), bare.error(f"COPY (SELECT 1) TO '{large}'")]
    assert [text for text in shown if "hush" in text] == []


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ('FROM "{}"', "a path goes in single quotes"),
        ("FROM t u '{}'", "syntax error"),
        ("CREATE TABLE '{}' AS SELECT 1", "cannot name a table"),
        ('FROM table_changes("{}", 1)', "no column named"),
    ],
)
def test_a_url_in_the_wrong_place_is_quoted_without_its_secrets(bare, tmp_path, sql, words):
    error = bare.using(f"--warehouse={tmp_path}").error(sql.format("http://me:hush@127.0.0.1:1/a b.csv?sig=hush"))
    assert words in error
    assert "'http://127.0.0.1:1/a b.csv'" in error
    assert "hush" not in error
