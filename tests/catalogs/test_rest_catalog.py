"""The REST catalog of SeaweedFS, and a stand-in for what only TLS shows."""

import http.server
import itertools
import json
import re
import ssl
import threading

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from catalog_support import ORDERS, SELECT_ORDERS, fill, write
from pyiceberg.catalog.rest import RestCatalog

import proxy as proxies
from proxy import Fault
from seaweed import KEY_ID, REGION, SECRET


@pytest.fixture(scope="module")
def prod(seaweed):
    properties = seaweed.table_bucket("catalogs")
    catalog = RestCatalog("prod", **properties)
    fill(catalog)
    catalog.create_namespace(("sales", "eu"))
    # SeaweedFS joins the levels of its namespace with a control character in this table's location.
    write(catalog, "sales.eu.rates", percent=[19])
    return properties


@pytest.fixture
def watched(user, prod):
    """A proxy through which the user reaches the catalog."""
    with proxies.running(int(prod["uri"].rpartition(":")[2])) as proxy:
        user.configure(prod=prod | {"uri": proxy.endpoint})
        yield proxy


def test_the_file_is_enough(user, prod):
    user.configure(prod=prod)
    assert user.rows(SELECT_ORDERS) == ORDERS
    assert user.rows("SELECT * FROM prod.sales.eu.rates") == [["19"]]
    assert user.rows("USE prod.sales; SELECT * FROM orders ORDER BY id") == ORDERS
    assert "no table named 'nothing'" in user.error("SELECT * FROM prod.sales.nothing")


def test_variables_are_enough(user, prod, seaweed):
    without_keys = {key: value for key, value in prod.items() if not key.startswith(("s3.", "client."))}
    spell = str.maketrans({".": "__", "-": "_"})
    variables = {f"PYICEBERG_CATALOG__PROD__{key.translate(spell).upper()}": v for key, v in without_keys.items()}
    assert user.rows(SELECT_ORDERS, **variables, **seaweed.environment()) == ORDERS


def test_listings_in_pages(user, prod):
    user.configure(prod=prod | {"rest-page-size": "1"})
    assert user.rows("SHOW SCHEMAS FROM prod") == [["prod", "empty"], ["prod", "sales"]]
    assert user.rows("SHOW SCHEMAS FROM prod.sales") == [["prod", "sales.eu"]]
    assert [row[2] for row in user.rows("SHOW TABLES FROM prod.sales")] == ["customers", "orders", "unused"]
    assert [row[0] for row in user.rows("DESCRIBE prod.sales.customers")] == ["id", "name"]


def test_a_query_asks_for_its_own_tables_and_for_each_once(user, watched):
    assert user.rows("SELECT 1") == [["1"]]
    assert user.rows("SHOW CATALOGS") == [["nilas"], ["prod"]]
    assert watched.requests == []
    sql = """SELECT name, a.cents + b.cents FROM prod.sales.orders a JOIN prod.sales.orders b USING (id)
        JOIN prod.sales.customers USING (id) WHERE a.cents < (SELECT max(cents) FROM prod.sales.orders)"""
    assert user.rows(sql) == [["Ann", "20"]]
    tables = "/v1/catalogs/namespaces/sales/tables"
    asked = sorted(request.target.partition("?")[0] for request in watched.requests)
    assert asked == [f"{tables}/customers", f"{tables}/orders", "/v1/config"]


def check_signature(request):
    """Refuses a request unless botocore signs it alike. SeaweedFS's catalog lets a wrong signature pass."""
    names, signature = re.search(r"SignedHeaders=(.*), Signature=(.*)", request.headers["authorization"]).groups()
    headers = {name: request.headers[name] for name in names.split(";")}
    same = AWSRequest(request.method, f"http://{headers['host']}{request.target}", headers)
    same.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(KEY_ID, SECRET), "execute-api", REGION)
    if signature == signer.signature(signer.string_to_sign(same, signer.canonical_request(same)), same):
        return None
    return proxies.answer("403 Forbidden", b'{"message": "the signature does not match"}')


def test_signatures_are_botocores_and_no_key_is_shown(user, watched):
    watched.fault = check_signature
    service = "--catalog=prod.rest.signing-name=execute-api"
    assert user.rows("SELECT * FROM prod.sales.eu.rates", service) == [["19"]]
    assert len(user.rows("SHOW TABLES FROM prod", service, "--catalog=prod.rest-page-size=1")) == 4
    user.error('SELECT * FROM prod.sales."a b+\u00e9*~:"', service)
    assert any(request.target.endswith("/a%20b%2B%C3%A9%2A~%3A") for request in watched.requests)
    assert all(check_signature(request) is None for request in watched.requests)

    message = user.error(SELECT_ORDERS, service, "--catalog=prod.client.secret-access-key=hunter2")
    assert "HTTP 403: the signature does not match" in message
    shown = message + str(user.rows(f"EXPLAIN ANALYZE {SELECT_ORDERS}; SHOW ALL", service))
    assert SECRET not in shown
    assert "hunter2" not in shown


@pytest.mark.parametrize("fault", [Fault.ERROR_500, Fault.ERROR_503, Fault.RESET, Fault.LOST_ANSWER, Fault.SHORT_BODY])
def test_a_passing_fault_is_outlasted_and_a_lasting_one_is_named(user, watched, fault):
    turns = itertools.cycle([fault, None])
    watched.fault = lambda _: next(turns)
    assert user.rows(SELECT_ORDERS) == ORDERS
    watched.fault = lambda request: fault if "/tables/" in request.target else None
    assert "/sales/tables/orders" in user.error(SELECT_ORDERS, "--catalog", "prod.rest.client.max-retries=1")


class OneNamespace(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        # The server names itself without TLS, as one behind a proxy may.
        config = {"overrides": {"uri": f"http://127.0.0.1:{self.server.server_port}"}}
        body = json.dumps(config if "config" in self.path else {"namespaces": [["safe"]]}).encode()
        self.wfile.write(proxies.answer("200 OK", body, "Connection: close\r\n"))


def test_tls_with_a_private_issuer_and_a_client_certificate(user, certificates):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates / "ca.crt")
    context.load_cert_chain(certificates / "server.crt", certificates / "server.key")
    context.verify_mode = ssl.CERT_REQUIRED
    with http.server.HTTPServer(("127.0.0.1", 0), OneNamespace) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        plain = {"uri": f"https://127.0.0.1:{server.server_port}", "rest.client.max-retries": "0"}
        trusting = f"\n      cabundle: {certificates}/ca.crt"
        client = f"\n      client:\n        cert: {certificates}/client.crt\n        key: {certificates}/client.key"
        user.configure(prod=plain | {"ssl": client})
        assert "UnknownIssuer" in user.error("SHOW SCHEMAS FROM prod")
        user.configure(prod=plain | {"ssl": trusting})
        assert "/v1/config" in user.error("SHOW SCHEMAS FROM prod")
        user.configure(prod=plain | {"ssl": trusting + client})
        assert user.rows("SHOW SCHEMAS FROM prod") == [["prod", "safe"]]
        server.shutdown()
