"""predict gives one row for each row, in a file or on standard output."""

import shlex
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import ermlab
from ermlab.cli import app
from ermlab.cli.predict import predict
from ermlab.tables.encoding import Encoder, NumberEncoder
from ermlab.tables.schema import Schema


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    """Save two models that predict x, from 0 to 9. One fills a missing x with 4."""
    monkeypatch.chdir(tmp_path)
    X = np.array([[x, 0.0] for x in range(10)])
    model = ermlab.HistogramRegressor(width=0.01, domain=(-0.5, 9.5)).fit(X, X[:, 0])
    columns = NumberEncoder("x", 4.0, False), NumberEncoder("z", 0.0, False)
    ermlab.save(model, "named", schema=Schema("y", Encoder(columns, {})))
    ermlab.save(model, "bare")


def run(command, table, status=0):
    result = CliRunner().invoke(app, ["predict", *shlex.split(command)], input=table)
    assert result.exit_code == status, result.output
    return result


def predicted(command, table):
    return [float(line) for line in run(f"{command} - --out -", table).stdout.split()[1:]]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("x,z\n,\n1,0\n,\n2,0\n,\n", [4, 1, 4, 2, 4]),
        ("x,z\n-,-\n1,0\n2,0\n3,0\n5,0\n", [4, 1, 2, 3, 5]),
        ("x,z\n1,0\n\n2,0\n\n", [1, 2]),
        ("x,z\n1,0\n,\n2,0\n,\nSource: the lab,\n,\n", [1, 4, 2]),
        ('{"x": 1, "z": 0}\n{}\n{"x": 2}\n', [1, 4, 2]),
    ],
)
def test_a_row_of_missing_values_gets_its_prediction(table, expected):
    assert predicted("named", table) == expected


def test_a_model_without_names_does_not_guess_the_header():
    assert predicted("bare", "a,b\n1,0\n2,0\n") == predicted("bare", "1,0\n2,0\n") == [1, 2]
    for table in ("0,1\n3,0\n5,0\n", "1,oops\n3,0\n5,0\n"):
        assert "Pass --header or --no-header" in run("bare - --out -", table, 2).stderr
        assert predicted("bare --header", table) == [3, 5]
    assert "lacks one in line 1" in run("bare - --out -", ",\n1,0\n2,0\n", 2).stderr


def test_kept_columns_are_as_the_table_has_them():
    table = 'id,x,z,note\n007,1,0,=1+1\n,,,\nNA,2,0,"a,b"\n'
    result = run("named - --keep ID --keep note --out -", table)
    assert result.stdout == 'id,note,prediction\n007,\'=1+1,1.0\n,,4.0\nNA,"a,b",2.0\n'
    assert "'x' is empty, and taken to be 4.0, in 1 row (line 3)" in result.stderr
    assert run("bare - --keep k --out -", "k,a,b\nu,3,0\n").stdout == "k,prediction\nu,3.0\n"
    assert (
        "of its own" in run("named - --keep prediction --out -", "x,z,prediction\n1,0,1", 2).stderr
    )

    keys = pl.DataFrame({"id": [2**62 + 1, None], "x": [1, 2], "z": 0})
    keys.write_parquet("t.parquet")
    run("named t.parquet --keep id --out p.parquet", "")
    assert pl.read_parquet("p.parquet").rows() == [(2**62 + 1, 1), (None, 2)]


@pytest.mark.skipif(not Path("/dev/fd").exists(), reason="needs /dev/fd")
@pytest.mark.parametrize("is_standard_output", [True, False])
def test_a_log_is_appended_to(monkeypatch, is_standard_output):
    Path("t.csv").write_text("x,z\n1,0\n")
    Path("log").write_text("before\n")
    with Path("log").open("a") as log:
        if is_standard_output:
            monkeypatch.setattr(sys, "stdout", log)
        out = Path(f"/dev/fd/{log.fileno()}")
        predict.__wrapped__(Path("named"), Path("t.csv"), out, options={})
        monkeypatch.setattr(sys, "stdout", sys.__stdout__)
    assert Path("log").read_text() == "before\nprediction\n1.0\n"


@pytest.mark.parametrize("last", ["A7,,", "#7,,", "9 Main St North Apt 4,,", ",,\nk8,,"])
@pytest.mark.parametrize("key", ["1", "k1"])
def test_a_last_row_with_just_a_key_is_no_remark(key, last):
    table = f"id,x,z\n{key},1,0\n{key}0,2,0\n{last}\nSource: the lab,,\nMade by us\n"
    rows = run("named - --keep id --out -", table).stdout.splitlines()
    assert rows[3:] == [line.replace(",,", ",4.0") for line in last.splitlines()]


def test_a_footnote_below_a_numeric_feature_is_no_row():
    assert predicted("named", "x,z\n1,0\n2,0\n* provisional,\n") == [1, 2]


def fit(values, *flags, out="fitted"):
    rows = "".join(f"{value},{k % 2 + 0.5}\n" for k, value in enumerate(values * 10))
    command = ["fit", "-", "--target", "y", "--kind", "histogram", "--task", "regression"]
    return CliRunner().invoke(app, [*command, "--out", out, *flags], input="v,y\n" + rows)


@pytest.mark.parametrize(
    ("training", "fine", "doubtful"),
    [
        (["0:50:00", "1:09:54"], "0:51:00", "51:00"),
        (["0:03:10", "0:04:00"], "0:03:30", "3:30"),
        (["9:15:00", "18:30:15"], "18:30", "51:00"),
        (["50:00", "59:54"], "51:00", "0:51:00"),
    ],
)
def test_new_times_must_not_change_their_unit(training, fine, doubtful):
    fit(training)
    assert len(predicted("fitted", f"v\n{fine}\n")) == 1
    assert "minutes and seconds" in run("fitted - --out -", f"v\n{doubtful}\n", 2).stderr


def test_a_category_in_another_spelling_is_explained():
    fit([1, 2], "--text", "v")
    assert "Spell '1.0' as in training: '1'." in run("fitted - --out -", "v\n1.0\n").stderr


def test_the_name_of_the_output_is_taken_at_its_word():
    run("named - --keep z --out p.tsv", "x,z\n1,0\n")
    assert Path("p.tsv").read_text() == "z\tprediction\n0\t1.0\n"
    for result in (fit([1, 2], out="-"), CliRunner().invoke(app, "export bare --out -")):
        assert "must be a file" in result.stderr
    assert not Path("-").exists()
