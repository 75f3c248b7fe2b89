"""The race's options reach the engines, and nilas's output is read as it was meant."""

import sys

import pytest

import engines
import race


def options(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["race.py", *arguments])
    return race.parse_options()


@pytest.mark.parametrize(
    ("arguments", "folder", "rows"),
    [
        ([], "seed-1", 1000),
        (["--scale", "1"], "seed-1", 1000),
        (["--scale", "0.1"], "seed-1-shrink-10", 100),
        (["--shrink", "10"], "seed-1-shrink-10", 100),
        (["--scale", "0.3"], "seed-1-scale-0.3", 300),
        (["--scale", "10"], "seed-1-scale-10.0", 10_000),
    ],
)
def test_each_size_has_one_folder(monkeypatch, arguments, folder, rows):
    shrink = options(monkeypatch, *arguments).shrink
    assert (race.data_folder(shrink), 1000 // shrink) == (folder, rows)


@pytest.mark.parametrize("scale", ["0", "-1", "inf", "nan", "big"])
def test_a_scale_must_be_a_positive_number(monkeypatch, capsys, scale):
    with pytest.raises(SystemExit):
        options(monkeypatch, "--scale", scale)
    assert "argument --scale" in capsys.readouterr().err


def test_threads_and_instructions_reach_the_engines(tmp_path):
    binary = tmp_path / "nilas"
    binary.write_text('#!/bin/sh\necho header; echo "$1,$2,$NILAS_ISA"\n')
    binary.chmod(0o755)
    job = engines.Job({}, "SELECT current_setting('threads')", 1, str(binary), threads=3, isa="portable")
    assert engines.nilas(job).rows == [("--threads", "3", "portable")]
    assert engines.duckdb(job).rows == [("3",)]


def test_csv_tells_null_from_the_empty_string():
    assert engines.csv_rows('a,,""\n\n"x,""y""\nz",\n') == [("a", None, ""), (None,), ('x,"y"\nz', None)]
