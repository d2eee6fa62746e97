"""What the commands make of awkward tables, and what they say of it."""

import json
import shlex
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import ermlab
from ermlab.cli import app
from ermlab.table_models import predicting, training
from ermlab.tables import schema
from ermlab.workflows.auditing import networks, split

QUICK = "--no-twins --no-rivals"


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    x = rng.uniform(0, 3000, 100).round(2)
    frame = pl.DataFrame(
        {
            "x": x,
            "day": [date(2024, 1, 1) + timedelta(i) for i in range(100)],
            "colour": rng.choice(["rosé", "blue"], 100),
            "y": (x / 1000 + rng.random(100)).round(2),
        }
    )
    frame.write_csv("clean.csv")
    return frame


def run(command, status=0):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


def audit(arguments):
    run(f"audit {arguments} --seed 0 --out out")
    return json.loads(Path("out/report.json").read_text())


def messages(found):
    return " ".join(finding["message"] for finding in found["findings"])


def predictions(arguments):
    run(f"predict m {arguments} --out p.csv")
    return pl.read_csv("p.csv")["prediction"].to_list()


def german(frame):
    swap = str.maketrans(",.", ".,")
    rows = [
        f"{f'{x:,}'.translate(swap)};{day:%d.%m.%Y};{colour};{str(y).translate(swap)};\r\n"
        for x, day, colour, y in frame.rows()
    ]
    lines = ["Messung;;;;\r\n", "X;Day;Colour;Y;\r\n", *rows, "Summe;;;1;\r\n", ";;;;\r\n"]
    Path("saved").write_bytes("".join(lines).encode("cp1252"))


@pytest.mark.parametrize(
    "save",
    [
        german,
        lambda f: f.write_excel("saved.xlsx", position="B3"),
        lambda f: f.write_parquet("saved"),
    ],
    ids=["German", "xlsx", "Parquet"],
)
def test_every_command_gives_the_clean_result(frame, save):
    save(frame)
    (saved,) = Path().glob("saved*")
    assert audit(f"{saved} --target y")["models"] == audit("clean.csv --target y")["models"]
    run("fit clean.csv --target y --out m")
    assert predictions(saved) == frame["y"].to_list()
    flags = "--truth y --prediction x --loss absolute --cap 2000 --seed 0 --json"
    found, clean = (json.loads(run(f"certify {table} {flags}")) for table in (saved, "clean.csv"))
    ours, theirs = found["metrics"]["absolute"], clean["metrics"]["absolute"]
    assert (ours["n"], ours["upper"]) == (100, theirs["upper"])
    assert ("line 103 (totals or the like)" in messages(found)) == (save is german)


def test_the_report_says_how_each_column_was_read(frame):
    german(frame)
    found = audit(f"saved --target y {QUICK}")
    data, notes = found["data"], messages(found)
    assert data["read_as"].startswith("Windows-1252 text with semicolons")
    assert data["columns"] == {
        "X": "number; written with decimal commas and thousands separators",
        "Day": "date in days since 1970; written day first",
        "Colour": "text; one input for each of 2 values",
    }
    assert "Rows ordered in time may not be independent" in notes
    assert "line 1 (above the table" in notes
    assert "line 103 (totals or the like)" in Path("out/report.html").read_text("utf-8")


def test_what_is_left_out_and_choosing_it(frame):
    more = frame.with_columns(
        id=pl.int_range(100).shuffle(0),
        visit=pl.int_range(100),
        remark=pl.format("It is number {} here", pl.int_range(100)),
        y=pl.when(pl.int_range(100) != 4).then("y"),
        colour=pl.when(pl.int_range(100) < 9).then(pl.lit("Blue")).otherwise("colour"),
    )
    more.write_csv("t.csv")
    said = run("fit t.csv --target y --out m")
    assert ermlab.load_schema("m").encoder.left_out == {
        "id": "an identifier",
        "remark": "free text",
    }
    assert "1 row in which 'y' is empty, NA or the like (line 6)" in said
    assert "may only name rows or groups: 'visit'" in said
    assert "'Blue' and 'blue' count as different" in said
    run("fit t.csv --target y --features X,id --features remark --out m")
    assert [column.name for column in ermlab.load_schema("m").encoder.columns] == [
        "x",
        "id",
        "remark",
    ]
    assert "must not name the target" in run("fit t.csv --target y --features y --out m", 2)
    assert "'day' holds dates" in run("fit t.csv --target day --out m", 2)


def test_a_model_remembers_its_gaps_and_its_order_of_dates(frame):
    coded = frame.with_columns(x=pl.when(pl.int_range(100) < 5).then(-200).otherwise("x"))
    coded.write_csv("t.csv", date_format="%m/%d/%Y")
    assert "pass --na=-200" in run("fit t.csv --target y --out m")
    assert "--na=" not in run("fit t.csv --target y --na -200 --out m")
    coded[1:3].write_csv("new.csv", date_format="%m/%d/%Y")
    assert predictions("new.csv") == frame["y"][1:3].to_list()


def test_the_printed_command_repeats_the_reading_flags(frame):
    frame.write_csv("t.txt", separator="~", include_header=False)
    found = audit("t.txt --target 4 --sep '~' --no-header --na x --features 1,3")
    assert found["data"]["features"] == ["column 1", "column 3"]
    run(found["command"].removeprefix("ermlab"))
    assert json.loads(Path("out/report.json").read_text()) == found


def test_without_a_header_the_target_may_be_absent_from_new_rows(frame):
    moved = frame.select("y", "x", z=pl.col("x") * 2)
    moved.write_csv("t.dat", separator=" ", include_header=False)
    run("fit t.dat --target 1 --out m")
    moved.drop("y").write_csv("new.dat", include_header=False)
    assert predictions("new.dat") == predictions("t.dat") == frame["y"].to_list()
    moved.select("x").write_csv("new.dat", include_header=False)
    assert "the 3 columns of the training table" in run("predict m new.dat --out p.csv", 2)


def test_empty_cells_at_the_end_of_new_rows_shift_nothing(frame):
    frame.select("y", "x", z=pl.col("x") * 2).write_csv("t.dat", include_header=False)
    Path("new.dat").write_text("0.5,7.5,\n")
    run("fit t.dat --target 1 --out m")
    assert "has 2, or 3 with the empty ones" in run("predict m new.dat --out p.csv", 2)
    run("fit t.dat --target 3 --out m")
    assert len(predictions("new.dat")) == 1


def test_new_rows_do_not_hide_thousands_from_a_model_with_decimal_commas(frame):
    german(frame)
    run("fit saved --target y --features x --out m")
    Path("new.txt").write_text("x\tz\n2.500\t1\n")
    assert "Pass --decimal" in run("predict m new.txt --out p.csv", 2)


def test_true_is_true_in_any_language(frame):
    frame.with_columns(ok=pl.col("x") > 900).write_csv("t.csv")
    run("fit t.csv --target y --out m")
    Path("new.csv").write_text(Path("t.csv").read_text().replace("true", "TRUE"))
    assert predictions("new.csv") == frame["y"].to_list()


def test_a_class_called_na(frame):
    frame.with_columns(y=pl.Series(["NA", "EU", "AS", "EU"] * 25)).write_csv("t.csv")
    assert "25 rows in which 'y' is empty, NA" in run("fit t.csv --target y --out m")
    run("fit t.csv --target y --text y --out m")
    assert ermlab.load("m").classes_.tolist() == ["AS", "EU", "NA"]


def test_a_large_audit_works_on_samples_and_says_so(frame, monkeypatch):
    monkeypatch.setattr(split, "MAX_TRAINING_VALUES", 4 * 50)
    monkeypatch.setattr(split, "MAX_HELD_OUT_VALUES", 4 * 10)
    monkeypatch.setattr(networks, "MAX_SPIKE_VALUES", 4 * 30)
    found = audit("clean.csv --target y --include-rows")
    data, notes = found["data"], messages(found)
    assert (data["train_rows"], data["test_rows"], data["rows_not_sampled"]) == (50, 10, 40)
    assert "The other 40 are not used" in notes
    assert "a random sample of 30 of the 50 training inputs" in notes
    for kind, net in found["networks"].items():
        assert (net["spikes"], net["train_rows_exact"], net["test_rows_matching"]) == (30, 30, 10)
        assert not net["certified"]
        Path(f"out/{kind}.safetensors").replace("m")
        assert np.isclose(predictions("clean.csv"), frame["y"], rtol=0, atol=1e-5).sum() == 30
    refusal = run("audit clean.csv --target y --range x=0:3000 --y-range 0 5 --out out", 2)
    assert "need all training rows" in refusal

    frame.with_columns(pair=pl.int_range(100) // 2).write_csv("pairs.csv")
    data = audit(f"pairs.csv --target y --group pair {QUICK}")["data"]
    assert (data["test_groups"], data["test_rows"]) == (5, 10)


def test_prediction_in_blocks(frame, monkeypatch):
    monkeypatch.setattr(predicting, "_VALUES_AT_A_TIME", 4 * 7)
    run("fit clean.csv --target y --out m")
    assert predictions("clean.csv") == frame["y"].to_list()


def test_limits_of_a_fit(monkeypatch):
    monkeypatch.setattr(training, "MAX_CELLS", 399)
    assert "100 rows need 4 each" in run("fit clean.csv --target y --out m", 2)
    monkeypatch.setattr(schema, "MAX_INPUTS", 3)
    assert "gives 4, and 'colour' alone 2" in run("fit clean.csv --target y --out m", 2)


def test_new_rows_that_are_spelled_otherwise_are_refused(frame):
    percent = frame.with_columns(pl.format("{}%", "x").alias("x"))
    percent.write_csv("t.csv", date_format="%m/%d/%Y")
    run("fit t.csv --target y --out m")
    run("predict m t.csv --out same.csv")
    frame.write_csv("new.csv")
    assert "Column 'x'" in run("predict m new.csv --out p.csv", 2)
    percent.write_csv("new.csv", date_format="%d/%m/%Y")
    assert "--dates dmy" in run("predict m new.csv --out p.csv", 2)
    assert not Path("p.csv").exists()
    run("predict m new.csv --out p.csv --dates dmy")
    assert pl.read_csv("p.csv").equals(pl.read_csv("same.csv"))


@pytest.mark.parametrize("name", ["x", "y"])
def test_a_test_table_that_gains_percent_signs_is_refused(frame, name):
    frame.with_columns(pl.format("{}%", name).alias(name)).write_csv("t.csv")
    assert f"Column {name!r} of t.csv" in run("audit clean.csv --target y --test t.csv --out o", 2)


def test_a_model_saved_from_python_refuses_percent_signs(frame):
    ermlab.save(ermlab.HistogramRegressor().fit(frame.select("x"), frame["y"]), "m")
    frame.select(pl.format("{}%", "x").alias("x")).write_csv("new.csv")
    assert "Column 'x'" in run("predict m new.csv --out p.csv", 2)


def test_a_dot_is_a_gap_whether_or_not_the_task_is_named(frame):
    frame.with_columns(y=pl.Series(["0", "1", "1", "."] * 25)).write_csv("t.csv")
    for task in ("", "--task classification"):
        assert "25 rows in which 'y' is empty" in run(f"fit t.csv --target y {task} --out m")
        assert ermlab.load("m").classes_.tolist() == [0, 1]
    assert "that need a truth" in " ".join(audit(f"t.csv --target y {QUICK}")["assumptions"])


def test_a_flag_without_effect_is_pointed_out():
    assert "--sheet has no effect on clean.csv" in run("fit clean.csv --target y --sheet 2 --out m")


def test_the_formats_of_predictions(frame):
    labelled = frame.with_columns(y=pl.Series(["+ve", "-ve"] * 50))
    labelled.write_csv("t.csv")
    run("fit t.csv --target y --out m")
    run("predict m t.csv --out p.parquet")
    assert pl.read_parquet("p.parquet")["prediction"].to_list() == labelled["y"].to_list()
    assert "as .csv, .tsv or .parquet; got p.xlsx" in run("predict m t.csv --out p.xlsx", 2)
    labelled.with_columns(p=pl.Series(predictions("t.csv"))).write_csv("both.csv")
    said = run("certify both.csv --truth y --prediction p --loss zero_one --json")
    assert json.loads(said)["metrics"]["zero_one"]["empirical"] == 0


def test_predictions_of_several_targets(rng):
    X, Y = rng.random((20, 1)), rng.random((20, 2))
    model = ermlab.TikhonovRegressor().fit(X, Y)
    ermlab.save(model, "m")
    pl.DataFrame({"x": X[:, 0]}).write_csv("t.csv")
    run("predict m t.csv --out p.csv")
    assert pl.read_csv("p.csv").to_numpy() == pytest.approx(model.predict(X))
