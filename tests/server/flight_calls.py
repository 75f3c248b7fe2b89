"""What these tests share: ways to ask through ADBC, and Flight SQL's messages for calls that no driver makes."""

import os

import grpc
import pyarrow as pa
import pytest
from adbc_driver_manager import Error
from pyarrow import flight

from serving import PATIENCE_S, ROOT

NILAS = os.environ.get("NILAS", "target/debug/nilas")
ORDERS = ROOT / "examples/orders"
TOKEN_HEADER = "adbc.flight.sql.authorization_header"


def table(connection, sql, parameters=None):
    with connection.cursor() as cursor:
        return cursor.execute(sql, parameters).fetch_arrow_table()


def rows(connection, sql, parameters=None):
    return list(zip(*(column.to_pylist() for column in table(connection, sql, parameters).columns), strict=True))


def fails(words):
    """An error while a result is read comes from pyarrow, and any other from the driver."""
    return pytest.raises((Error, OSError, pa.ArrowException), match=words)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    """A Protobuf field that holds bytes, text or a message."""
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def command(name, body=b""):
    return field(1, f"type.googleapis.com/arrow.flight.protocol.sql.{name}") + field(2, body)


def raw_client(server):
    return flight.connect(f"grpc://127.0.0.1:{server.port}")


def ask(client, name, body=b""):
    return client.get_flight_info(flight.FlightDescriptor.for_command(command(name, body)))


def plan(client, sql):
    return ask(client, "CommandStatementQuery", field(1, sql))


def fetch(client, info):
    return client.do_get(info.endpoints[0].ticket)


def act(client, name, body):
    return [result.body.to_pybytes() for result in client.do_action(flight.Action(name, body))]


def channel(server):
    """A plain gRPC connection, whose calls take and give bytes."""
    return grpc.insecure_channel(f"127.0.0.1:{server.port}", [("grpc.enable_http_proxy", 0)])


def health(server, service=""):
    with channel(server) as plain:
        answer = plain.unary_unary("/grpc.health.v1.Health/Check")(field(1, service), timeout=PATIENCE_S)
    return {b"\x08\x01": "serving", b"\x08\x02": "not serving"}[answer]


def logged(server, statement):
    """The log's line for a statement that starts so."""
    return server.wait_for(lambda event: event.get("statement", "").startswith(statement))
