"""Parameters are bound exactly, as values."""

import datetime as dt
import enum
import uuid
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import nilas

NOON = dt.datetime(2026, 7, 1, 12, 0, 0, 1)
SAME = [
    *(None, True, 0, -(2**63), 2**64 - 1, 0.1, float("inf"), float("nan"), "", "é\0'", b"\xff\0"),
    *(Decimal("-1.10"), Decimal("0.001"), Decimal("9" * 38), Decimal("0." + "9" * 38)),
    *(dt.date.min, dt.time(23, 59, 59, 999_999), NOON, dt.datetime.min, dt.datetime.max, dt.timedelta(hours=-1)),
    *([], [1, None], [[1], None, []], {"a": 1, "b": ["x"]}, [{"a": 1}, None, {"a": None}]),
]
Colour = enum.IntEnum("Colour", "RED")
CHANGED = [
    (-(2**64), Decimal(-(2**64))),
    (Decimal("1E+3"), Decimal(1000)),
    (Colour.RED, 1),
    (bytearray(b"a"), b"a"),
    (memoryview(b"a"), b"a"),
    (uuid.UUID(int=255), "00000000-0000-0000-0000-0000000000ff"),
    (NOON.replace(tzinfo=ZoneInfo("Europe/Oslo")), NOON.replace(hour=10, tzinfo=dt.UTC)),
    ((1, 2.5), [1.0, 2.5]),
    ([10, Decimal("0.25")], [Decimal("10.00"), Decimal("0.25")]),
    ({7}, [7]),
    *((np.int8(7), 7), (np.float64(0.5), 0.5), (np.bool_(True), True), (np.str_("a"), "a"), (np.array(7), 7)),
    *((np.array([[1], [2]]), [[1], [2]]), (np.datetime64(NOON, "ns"), NOON), (np.datetime64("NaT"), None)),
    *((pd.NA, None), (pd.NaT, None), (pd.Timestamp(NOON), NOON), (pd.Timedelta("-1h"), dt.timedelta(hours=-1))),
    (pa.scalar(7), 7),
]


@pytest.mark.parametrize(("given", "expected"), [(value, value) for value in SAME] + CHANGED, ids=repr)
def test_a_parameter_comes_back(db, given, expected):
    assert repr(db.sql("SELECT $1", [given]).fetchall()) == repr([(expected,)])


@pytest.mark.parametrize(
    "value", [pd.Timestamp(-1001), np.datetime64(-1001, "ns"), pd.Timedelta(-1001), np.timedelta64(-1001, "ns")]
)
def test_nanoseconds_are_bound(db, value):
    assert db.sql("SELECT $1", [value]).to_arrow()[0][0].value == -1001


def test_parameters_filter_a_table(db):
    expected = db.sql("SELECT id FROM orders WHERE status = 'paid' AND id > 200 ORDER BY 1 LIMIT 3").fetchall()
    assert len(expected) == 3
    for places in (("$1", "$2", "$3"), "???"):
        statement = "SELECT id FROM orders WHERE status = {} AND id > {} ORDER BY 1 LIMIT {}".format(*places)
        assert db.sql(statement, ("paid", 200, 3)).fetchall() == expected
    ids = [row[0] for row in expected]
    assert db.sql("SELECT id FROM orders WHERE id = ANY($1) ORDER BY 1", [ids]).fetchall() == expected


def test_a_timedelta_adds_and_compares(db):
    span = dt.timedelta(hours=25)
    statement = "SELECT $1 + $2, ($1 + INTERVAL '26 hours') - $1 > $2, ($1 + INTERVAL '24 hours') - $1 > $2"
    assert db.sql(statement, [NOON, span]).fetchone() == (NOON + span, True, False)


def test_a_parameter_is_never_sql(db):
    assert db.sql("SELECT count(*) FROM orders WHERE status = $1", ["x' OR 'a' = 'a"]).fetchall() == [(0,)]
    assert db.sql("SELECT $1, $2, '$1 ?'", ["$2", "?"]).fetchall() == [("$2", "?", "$1 ?")]


@pytest.mark.parametrize("parameters", [None, [1], [1, 2, 3]])
def test_the_number_of_parameters_must_match(db, parameters):
    with pytest.raises(nilas.InvalidError, match="parameter"):
        db.sql("SELECT $1, $2", parameters)


def endless_list():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (object(), TypeError, "type object"),
        ([1, "a"], TypeError, "mixes number and text"),
        ([NOON, NOON.replace(tzinfo=dt.UTC)], TypeError, "mixes"),
        ({1: 2}, TypeError, "keys must be str"),
        ([{"a": 1}, {"b": 1}], TypeError, "same keys"),
        ([0.5, 2**53 + 1], ValueError, "float cannot hold"),
        (10**38, ValueError, "38 digits"),
        (Decimal("1E-999999"), ValueError, "38 digits"),
        (Decimal("NaN"), ValueError, "finite"),
        (dt.time(tzinfo=dt.UTC), ValueError, "time zone"),
        (dt.timedelta.max, ValueError, "too"),
        ("\ud800", ValueError, "surrogates"),
        (endless_list(), ValueError, "nested"),
    ],
)
def test_what_cannot_be_bound_exactly_is_refused(db, value, error, message):
    with pytest.raises(error, match=f"parameter 2: .*{message}"):
        db.sql("SELECT $1, $2", [1, value])


@pytest.mark.parametrize("parameters", ["a", b"a", {"a": 1}, {1}, 1])
def test_parameters_are_a_sequence(db, parameters):
    with pytest.raises(TypeError, match="list or tuple"):
        db.sql("SELECT $1", parameters)
