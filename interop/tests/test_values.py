"""The comparisons accept other spellings of a value, and never another value."""

import datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from binary import MismatchError, report
from spark_compare import check_answer
from values import check_rows

POINT = pa.struct([("x", pa.int32()), ("y", pa.int32())])
UUID = "f79c3e09-677c-4bbd-a479-3f349cb785e7"

# A type, a value, JSON that spells it, and JSON that does not.
CASES = [
    (pa.uint64(), 2**64 - 1, ["18446744073709551615"], ["18446744073709551614", "-1", '"18446744073709551615"']),
    (pa.int32(), None, ["null"], ["0", '""']),
    (pa.bool_(), True, ["true"], ["false", "1", '"true"']),
    (pa.float16(), 0.1, ["0.1", "0.099975586"], ["0.1001"]),
    (pa.float32(), 0.1, ["0.1", "1e-1"], ["0.10000001"]),
    (pa.float64(), 0.1, ["0.1"], ["0.10000000000000002"]),
    (pa.float64(), -0.0, ["-0.0"], ["0.0"]),
    (pa.float64(), float("nan"), ['"NaN"', "NaN"], ["null", '"inf"']),
    (pa.float64(), float("-inf"), ['"-inf"', '"-Infinity"'], ["null", '"inf"']),
    (pa.decimal128(38, 2), Decimal("9" * 36 + ".50"), ["9" * 36 + ".5", f'"{"9" * 36}.50"'], ["9" * 36 + ".51", '"x"']),
    (pa.string(), "1", ['"1"'], ["1", '"1 "']),
    (pa.string(), "a\u2028b", ['"a\u2028b"'], ['"a b"']),
    (pa.binary(), b"\x00\xff", ['"00ff"', '"00FF"'], ['"ff"', '"00fg"']),
    (pa.uuid(), bytes.fromhex(UUID.replace("-", "")), [f'"{UUID}"'], [f'"{UUID[:-1]}8"']),
    (pa.date32(), datetime.date(1969, 12, 31), ['"1969-12-31"'], ['"1970-01-01"']),
    (pa.time32("ms"), 1500, ['"00:00:01.5"', '"00:00:01.500"'], ['"00:00:01.005"']),
    (pa.timestamp("ns"), -1, ['"1969-12-31T23:59:59.999999999"'], ['"1969-12-31T23:59:59.999999"']),
    (pa.timestamp("us", "UTC"), 0, ['"1970-01-01 00:00:00Z"', '"1970-01-01T01:00:00+01:00"'], ['"1970-01-01"']),
    (pa.list_(pa.int32()), [1, None], ["[1, null]"], ["[null, 1]", "[1]"]),
    (pa.list_(pa.int32()), [], ["[]"], ["null"]),
    (POINT, {"x": 1}, ['{"x": 1}', '{"y": null, "x": 1}'], ['{"y": 1}', '{"x": 1, "z": null}']),
    (POINT, {}, ["{}"], ["null"]),
    (pa.map_(pa.int32(), pa.string()), [(1, "a")], ['{"1": "a"}', '[{"key": 1, "value": "a"}]'], ['{"2": "a"}', "{}"]),
]


@pytest.mark.parametrize(("kind", "value", "same", "different"), CASES)
def test_only_spellings_of_the_value_match(kind, value, same, different):
    table = pa.table({"v": pa.array([value], kind)})
    for text in same:
        check_rows(f'{{"v": {text}}}\n', table)
    for text in different:
        with pytest.raises(MismatchError):
            check_rows(f'{{"v": {text}}}\n', table)


def test_json_rows_match_in_any_order_but_each_counts():
    table = pa.table({"v": [1, 1, 2]})
    check_rows('{"v":2}\n{"v":1}\n{"v":1}\n', table)
    with pytest.raises(MismatchError):
        check_rows('{"v":2}\n{"v":2}\n{"v":1}\n', table)


def test_csv_rows_match_in_any_order_but_each_counts():
    check_answer('a\n\n"x,\ny"\n', [["x,\ny"], [None]])
    for output in ("", "a\n", "a\n1\n1\n", "a\n1.0\n"):
        with pytest.raises(MismatchError):
            check_answer(output, [["1"]])


def test_a_run_passes_only_with_checks_and_no_problem():
    assert report([("a", None)]) == 0
    assert report([("a", None), ("b", "differs")]) == 1
    assert report([]) == 1
