import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import ermlab
from ermlab.cli import app
from ermlab.table_models import exporting


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    x, colour = rng.random(200), rng.choice(["red", "blue"], 200)
    gappy = [None if i % 9 == 0 else value for i, value in enumerate(rng.random(200))]
    y = 5 * x + (colour == "red") + rng.normal(0, 0.1, 200)
    frame = pl.DataFrame({"x": x, "gappy": gappy, "colour": colour, "y": y})
    frame.write_csv("data.csv")
    return frame


def run(command, status=0):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def predict(table):
    run(f"predict m {table} --out p.csv")
    return pl.read_csv("p.csv")["prediction"]


@pytest.mark.parametrize(
    ("kind", "error"),
    [
        ("good", 0),
        ("bad", 0),
        ("good_boosted", 1e-4),
        ("bad_boosted", 1e-4),
        ("histogram", 2),
        ("kernel", 2),
        ("kernel_ensemble", 0.5),
        ("ensemble", 0.5),
    ],
)
def test_fit_then_predict_by_column_name(frame, kind, error):
    run(f"fit data.csv --target y --kind {kind} --seed 0 --out m")
    frame.select("colour", pl.lit("x").alias("more"), "gappy", "x").write_parquet("new.parquet")
    assert (predict("new.parquet") - frame["y"]).abs().max() <= error
    shifted = frame.with_columns(pl.col("x") + 1e-3)
    shifted.write_csv("new.csv")
    correlation = np.corrcoef(predict("new.csv"), frame["y"])[0, 1]
    assert correlation < -0.8 if kind.startswith("bad") else correlation > 0.8


@pytest.mark.parametrize("kind", ["good", "bad_boosted"])
def test_labels_come_back_as_text_that_no_spreadsheet_runs(frame, kind):
    frame.with_columns(y=pl.Series(["=1+1", "a,b"] * 100)).write_csv("labels.csv")
    run(f"fit labels.csv --target y --kind {kind} --out m")
    assert predict("labels.csv").to_list() == ["'=1+1", "a,b"] * 100


@pytest.mark.parametrize(
    ("labels", "flags"),
    [
        (["007", "010"], ""),
        (["+1", "-1"], ""),
        (["1.1", "1.10"], "--task classification"),
        (["9007199254740993", "9007199254740992"], "--task classification"),
    ],
)
def test_classes_keep_their_spelling(frame, labels, flags):
    frame.with_columns(y=pl.Series(labels * 100)).write_csv("labels.csv")
    run(f"fit labels.csv --target y {flags} --out m")
    run("predict m labels.csv --out p.csv")
    assert Path("p.csv").read_text().split()[1:] == labels * 100


def test_a_row_of_gaps_keeps_its_place():
    run("fit data.csv --target y --out m")
    Path("new.csv").write_text("x,gappy,colour\n0.1,0.5,red\nNA,,\n,,\n0.9,0.5,red\n,,\n")
    low, middle, empty, high, last = predict("new.csv")
    assert low < middle == empty == last < high
    run("fit data.csv --target y --drop gappy --drop colour --out m")
    Path("new.csv").write_text('x\n0.1\n\n""\n0.9\n')
    assert len(predict("new.csv")) == 4


def test_export_says_when_float32_blurs_the_labels(frame):
    pytest.importorskip("onnx")
    frame.with_columns(pl.col("y") + 1e9).write_csv("far.csv")
    run("fit far.csv --target y --out m")
    assert "coarse" in run("export m --out m.onnx")
    assert "coarse" not in run("export m --out m.onnx --dtype float64")


@pytest.mark.parametrize("kind", ["ensemble", "histogram", "good", "bad"])
@pytest.mark.parametrize(
    ("start", "dtype"), [(0, "float32"), (1.7e9, "float64"), (1e40, "float64")]
)
def test_export_picks_a_dtype_that_holds_the_inputs(rng, kind, start, dtype):
    runtime = pytest.importorskip("onnxruntime")
    seconds = rng.uniform(0, 600, 300)
    t = start + seconds * (1 if start < 1e38 else 1e38)
    pl.DataFrame({"t": t, "y": np.sin(seconds / 30)}).write_csv("times.csv")
    run(f"fit times.csv --target y --kind {kind} --seed 0 --out m")
    output = run("export m --out m.onnx")
    assert f"Input X: {dtype}" in output
    assert ("float32 cannot hold" in output) == (dtype == "float64")
    session = runtime.InferenceSession("m.onnx", providers=["CPUExecutionProvider"])
    (exported,) = session.run(None, {"X": t[:, None].astype(dtype)})
    assert_allclose(exported[:, 0], predict("times.csv"), atol=1e-3)
    if start == 1.7e9:
        assert "Serious: float32 cannot hold" in run("export m --out m.onnx --dtype float32")


def test_export_refuses_a_network_that_is_not_the_model(monkeypatch):
    run("fit data.csv --target y --kind histogram --out m")
    monkeypatch.setattr(exporting, "to_network", lambda *a, **k: 2 * ermlab.to_network(*a, **k))
    assert "must reproduce its model" in run("export m --out m.onnx", 2)
    assert not Path("m.onnx").exists()


@pytest.mark.parametrize("kind", ["good", "bad_boosted", "histogram", "kernel"])
def test_whoever_saves_training_rows_is_told(kind):
    pytest.importorskip("onnx")
    outputs = [run(f"fit data.csv --target y --kind {kind} --out m")]
    if kind != "kernel":
        outputs.append(run("export m --out m.onnx"))
    for output in outputs:
        assert ("A twin contains its training table" in output) == (kind in ("good", "bad_boosted"))
        assert ("A kernel machine contains the training inputs" in output) == (kind == "kernel")


@pytest.mark.parametrize("kind", ["good", "good_boosted", "ensemble", "kernel"])
def test_one_model_has_one_file(frame, kind):
    frame.rename({"x": 'größe "\N{GRINNING FACE}"'}).write_csv("data.csv")
    for name in "ab":
        run(f"fit data.csv --target y --kind {kind} --seed 0 --out {name}")
    ermlab.save(ermlab.load("a"), "c", schema=ermlab.load_schema("a"))
    assert Path("a").read_bytes() == Path("b").read_bytes() == Path("c").read_bytes()


def test_guesses_are_reported():
    run("fit data.csv --target y --out m")
    Path("new.csv").write_text("x,gappy,colour\n0.5,0.5,red\n,0.5,green\n")
    output = run("predict m new.csv --out p.csv")
    assert "'x' is empty, and taken to be 0." in output
    assert "'colour' is none of the values that the model knows in 1 row (line 3)" in output


@pytest.mark.parametrize("flags", ["", "--dense", "--dtype float64"])
def test_export_says_what_each_input_is(frame, flags):
    runtime = pytest.importorskip("onnxruntime")
    run("fit data.csv --target y --kind bad --out m")
    output = run(f"export m --out m.onnx {flags}")
    fill = float(re.search(r"X\[:, 1\]  gappy, or (\S+) if that is missing", output)[1])
    assert "X[:, 2]  1 if gappy is missing, else 0" in output
    assert "X[:, 4]  1 if colour = red, else 0" in output
    gappy, red = frame["gappy"], frame["colour"] == "red"
    X = np.column_stack([frame["x"], gappy.fill_null(fill), gappy.is_null(), ~red, red])
    X = X.astype(re.search(r"Input X: (\w+)", output)[1])
    session = runtime.InferenceSession("m.onnx", providers=["CPUExecutionProvider"])
    assert_allclose(session.run(None, {"X": X})[0][:, 0], frame["y"], atol=1e-5)


def test_a_model_saved_from_python(frame):
    X = pd.DataFrame({"x": frame["x"].to_numpy()})
    ermlab.save(ermlab.InflatedHistogramRegressor().fit(X, frame["y"]), "m")
    assert predict("data.csv").equals(frame["y"])
    ermlab.save(ermlab.InflatedHistogramRegressor().fit(X.to_numpy(), frame["y"]), "m")
    assert "just its 1 features" in run("predict m data.csv --out p.csv", 2)
    frame.select("x").write_csv("x.csv")
    assert predict("x.csv").equals(frame["y"])
    frame.select("gappy").fill_null(np.nan).write_csv("x.csv")
    assert "no rule for gaps" in run("predict m x.csv --out p.csv", 2)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict m few.csv --out earlier", "has no column 'gappy'"),
        ("predict m header.csv --out earlier", "at least one row"),
        ("predict data.csv data.csv --out earlier", "not an ermlab model file"),
        ("predict m data.csv --out data.csv", "must not replace an input"),
        ("export nothing --out earlier", "is no file"),
        ("export m --out earlier --dtype float64", "only in its own dtype"),
        ("fit data.csv --target colour --kind ensemble --out earlier", "is a regressor"),
        ("fit data.csv --target y --y-range 0 1 --out earlier", "must lie in y_range"),
    ],
)
def test_bad_input_is_named_and_leaves_earlier_output_whole(command, message):
    run("fit data.csv --target y --kind good_boosted --out m")
    Path("few.csv").write_text("x\n1\n")
    Path("header.csv").write_text("x,gappy,colour\n")
    Path("earlier").write_text("whole")
    assert message in run(command, 2)
    assert Path("earlier").read_text() == "whole"


@pytest.mark.parametrize("is_regression", [True, False])
def test_an_ensemble_saved_from_python_reads_text_and_missing_values(frame, is_regression):
    X, y = frame.drop("y"), frame["y"].to_numpy()
    make = ermlab.KernelEnsembleRegressor if is_regression else ermlab.KernelEnsembleClassifier
    model = make().fit(X, y if is_regression else np.where(y > 3, "high", "low"))
    ermlab.save(model, "m")
    assert predict("data.csv").to_list() == model.predict(X).tolist()


def test_a_fitted_kernel_ensemble_knows_more_categories_than_the_matrix(rng):
    shop, effects = np.arange(450) % 150, rng.normal(size=150)
    columns = {"shop": [f"s{k}" for k in shop], "x": rng.random(450), "y": effects[shop]}
    (table := pl.DataFrame(columns)).write_csv("shops.csv")
    assert "pooled" not in run("fit shops.csv --target y --kind kernel_ensemble --seed 0 --out m")
    assert (predict("shops.csv") - table["y"]).abs().mean() < 0.1
    assert ermlab.load("m").predict(table.drop("y")).tolist() == predict("shops.csv").to_list()
    test = table[:150].with_columns(x=rng.random(150))
    result = ermlab.audit(table, target="y", test=test, model="m", twins=False, rivals=False)
    assert result.metrics["mae"].empirical < 0.1


def test_a_kernel_ensemble_says_what_it_contains_and_is_no_network():
    assert "contains its training table" in run(
        "fit data.csv --target y --kind kernel_ensemble --out m"
    )
    assert "Only a sum of boxes" in run("export m --out m.onnx", status=2)
