"""Statements on a stand-in REST catalog that ignores letter case, commits between loads, or refuses listings."""

import http.server
import json
import threading

import pytest
from catalog_support import fill
from pyiceberg.catalog.sql import SqlCatalog

import proxy as proxies

COUNTS = "SELECT (SELECT count(*) FROM prod.sales.orders) AS a, (SELECT count(*) FROM prod.sales.ORDERS) AS b"


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """The metadata files of one table with no rows, with three and with four."""
    folder = tmp_path_factory.mktemp("stand-in")
    catalog = SqlCatalog("prod", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}")
    fill(catalog)
    return [entry.metadata_file for entry in catalog.load_table("sales.orders").metadata.metadata_log]


class Catalog(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.last_headers = self.headers
        status, body = self.server.reply(self.path.partition("?")[0].lower())
        self.wfile.write(proxies.answer(status, json.dumps(body).encode(), "Connection: close\r\n"))


class Server(http.server.HTTPServer):
    """Each load of sales.orders gets the next of `versions`. Without `names`, nothing may be listed."""

    def __init__(self, versions):
        super().__init__(("127.0.0.1", 0), Catalog)
        self.versions, self.names, self.asked = iter(versions), ["orders"], []
        self.uri = f"http://127.0.0.1:{self.server_port}"

    def reply(self, path):
        self.asked.append(path)
        if path == "/v1/config":
            return "200 OK", {}
        if path == "/v1/namespaces/sales/tables/orders":
            return "200 OK", {"metadata-location": next(self.versions)}
        if path not in ("/v1/namespaces", "/v1/namespaces/sales/tables"):
            return "404 Not Found", {"error": {"type": "NotFoundException"}}
        if not self.names:
            return "403 Forbidden", {}
        if path == "/v1/namespaces":
            return "200 OK", {"namespaces": [["sales"]]}
        return "200 OK", {"identifiers": [{"namespace": ["sales"], "name": name} for name in self.names]}


@pytest.fixture
def server(user, versions):
    with Server(versions[1:]) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        user.configure(prod={"uri": server.uri})
        yield server
        server.shutdown()


@pytest.mark.usefixtures("server")
def test_two_spellings_of_a_table_see_one_snapshot(user):
    assert user.rows(COUNTS) == [["3", "3"]]


def test_two_listed_tables_stay_two_even_in_one_folder(user, server):
    server.names = ["orders", "ORDERS"]
    assert user.rows(COUNTS) == [["3", "4"]]


def test_a_user_who_may_not_list_reads_tables_and_hears_of_a_missing_one(user, server):
    server.names = []
    assert user.rows("SELECT count(*) FROM prod.sales.orders") == [["3"]]
    assert user.rows('SELECT count(*) FROM prod.sales."orders$snapshots"') == [["2"]]
    message = user.error("SELECT * FROM prod.sales.ordrs")
    assert "no table named 'ordrs'" in message
    assert "HTTP 403" in message


def test_the_name_of_a_metadata_table_is_not_sent(user, server):
    assert user.rows('SELECT count(*) FROM prod.sales."orders$snapshots"') == [["1"]]
    assert [path for path in server.asked if "/tables/" in path] == ["/v1/namespaces/sales/tables/orders"]


def test_a_wrong_address_is_not_an_empty_catalog(user, server):
    user.configure(prod={"uri": f"{server.uri}/wrong"})
    assert "/wrong/v1/config: HTTP 404" in user.error("SHOW SCHEMAS FROM prod")


def test_a_flag_wins_however_it_spells_a_header(user, server):
    user.configure(prod={"uri": server.uri, "header.X-Realm": "file"})
    assert user.rows("SHOW SCHEMAS FROM prod", "--catalog", "prod.header.X-Realm=flag") == [["prod", "sales"]]
    assert server.last_headers["x-realm"] == "flag"
