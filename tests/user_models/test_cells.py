"""A model gets the cells that pandas reads from a file."""

import gzip
import io
import json

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from typer.testing import CliRunner

from ermlab.cli import app

# The cells that ermlab's own reading would trim, or take for missing, or for a category.
JOBS = {"clerk": " clerk", "baker": "?", "nurse": "None"}
TIMES = {10: "2024-03-01T10:00+02:00", 20: "2024-03-01T09:00+01:00", 30: "2024-03-02T00:00+01:00"}


def one_hot(text=("job", "branch"), numbers=("income", "debt")):
    encoders = (OneHotEncoder(handle_unknown="ignore"), [*text]), (StandardScaler(), [*numbers])
    return make_pipeline(make_column_transformer(*encoders), Ridge())


def with_title_and_total(frame, path):
    lines = frame.to_csv(index=False, sep=";", decimal=",").splitlines()
    total = f"Total;;;;{frame.amount.sum():.3f}".replace(".", ",")
    path.write_text("\n".join(["Prêts", "", *lines[:9], "", *lines[9:], total]), "cp1252")


def second_sheet(frame, path):
    with path.open("wb") as file, pd.ExcelWriter(file, engine="xlsxwriter") as book:
        pd.DataFrame({"note": ["none"]}).to_excel(book, sheet_name="about")
        frame.to_excel(book, sheet_name="loans", index=False, startrow=2, startcol=1)


def parts(frame, path):
    path.mkdir()
    for k, rows in enumerate(np.array_split(np.arange(len(frame)), 12)):
        frame.iloc[rows].to_parquet(path / f"part.{k}.parquet")


def as_text(frame):
    return pd.read_csv(io.StringIO(frame.to_csv(index=False)))


FORMATS = {
    "csv": (lambda frame, path: frame.to_csv(path), as_text),
    "gzip": (lambda f, path: path.write_bytes(gzip.compress(f.to_csv().encode())), as_text),
    "export": (with_title_and_total, as_text),
    "workbook": (second_sheet, as_text),
    "json": (lambda frame, path: frame.to_json(path, orient="records", lines=True), pd.DataFrame),
    "parquet": (lambda frame, path: frame.to_parquet(path), pd.DataFrame),
    "folder": (parts, pd.DataFrame),
}


@pytest.mark.parametrize("name", FORMATS)
def test_cells_are_not_cleaned(split, audit, name):
    write, as_read = FORMATS[name]
    if name in ("parquet", "folder"):
        pytest.importorskip("pyarrow")
    train, test = (p.assign(job=p.job.map(JOBS), branch=p.branch.map(TIMES)) for p in split)
    model = one_hot().fit(as_read(train), train.amount)
    expected = rmse(test.amount, model.predict(as_read(test)))
    found = audit(model, train, test, "amount", write)
    assert found.metrics["rmse"].empirical == pytest.approx(expected)
    assert expected < 0.4


def test_rows_without_a_target_and_quoted_line_breaks_shift_no_row(split, audit, csv):
    train, test = (part.assign(job=part.job + "\n\nby day") for part in split)
    model = one_hot().fit(train, train.amount)
    gaps = test.assign(amount=test.amount.mask(test.index % 50 == 0))
    known = gaps.dropna()
    found = audit(model, train, gaps, "amount", csv)
    assert found.metrics["rmse"].empirical == pytest.approx(
        rmse(known.amount, model.predict(known))
    )


@pytest.mark.parametrize("skips", [False, True])
def test_blanks_after_commas_are_read_as_the_models_names_show(split, audit, skips):
    def spaced(frame):
        return frame.to_csv(index=False).replace(",", ", ")

    train, test = (pd.read_csv(io.StringIO(spaced(p)), skipinitialspace=skips) for p in split)
    blank = "" if skips else " "
    model = one_hot([f"{blank}job", f"{blank}branch"], ["income"]).fit(train, split[0].amount)
    found = audit(model, *split, "amount", lambda frame, path: path.write_text(spaced(frame)))
    expected = rmse(split[1].amount, model.predict(test))
    assert found.metrics["rmse"].empirical == pytest.approx(expected)


def test_the_options_for_cells_reach_pandas(split, audit, csv):
    train, test = (part.assign(branch="0" + part.branch.astype(str)) for part in split)
    train, test = (part.assign(debt=part.debt.mask(part.debt > 3)) for part in (train, test))
    encoder = make_column_transformer((OneHotEncoder(), ["branch"]), ("passthrough", ["debt"]))
    model = make_pipeline(encoder, HistGradientBoostingRegressor(max_iter=9))
    expected = rmse(test.amount, model.fit(train, train.amount).predict(test))
    written = train.fillna(-999), test.fillna(-999)
    found = audit(model, *written, "amount", csv, na=-999, text="branch")
    assert found.metrics["rmse"].empirical == pytest.approx(expected)


def test_a_file_without_a_header_has_pandas_numbers_for_names(split, audit):
    train, test = (part[["amount", "job", "income"]] for part in split)
    X, X_test = (part.set_axis(range(3), axis=1)[[1, 2]] for part in (train, test))
    model = one_hot([0], [1]).fit(X, train.amount)
    found = audit(
        model,
        train.set_axis(["y", "job", "income"], axis=1),
        test.set_axis(["y", "job", "income"], axis=1),
        1,
        lambda frame, path: frame.to_csv(path, index=False, header=False),
    )
    expected = rmse(test.amount, model.predict(X_test))
    assert found.metrics["rmse"].empirical == pytest.approx(expected)


def test_a_model_that_fails_on_text_gets_parsed_numbers_and_a_note(split, audit, csv):
    train, test = split
    written = (part.assign(debt=(part.debt * 100).round().astype(str) + "%") for part in split)
    found = audit(one_hot(), *written, "amount", csv)
    expected = rmse(test.amount, one_hot().fit(train, train.amount).predict(test))
    assert found.metrics["rmse"].empirical == pytest.approx(expected)
    assert any(note.columns == ("debt",) for note in found.findings)


@pytest.mark.parametrize("is_fitted", [False, True])
def test_a_column_that_a_pipeline_drops_is_not_among_its_inputs(split, audit, is_fitted):
    train, test = split
    model = one_hot(["job"], ["income"])
    found = audit(model.fit(train, train.amount) if is_fitted else model, train, test, "amount")
    (said,) = (line for line in found.assumptions if "'income'" in line)
    assert "'job'" in said
    assert "'debt'" not in said


def test_a_piped_table_keeps_its_question_marks(split, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train, test = (p.drop(columns=["paid", "grade"]).replace({"nurse": "?"}) for p in split)
    joblib.dump(model := one_hot().fit(train, train.amount), "model.joblib")
    train.to_csv("train.csv", index=False)
    command = "audit train.csv --test - --target amount --model model.joblib --no-twins --out out"
    result = CliRunner().invoke(app, command.split(), input=test.to_csv(index=False))
    assert result.exit_code == 0, result.output
    found = json.loads((tmp_path / "out/report.json").read_text())["metrics"]["rmse"]
    assert found["empirical"] == pytest.approx(rmse(test.amount, model.predict(test)))


def test_options_that_the_model_was_fitted_without_do_not_reach_it(split, audit, csv):
    train, test = split
    model = one_hot().fit(train, train.amount)  # Its branches are integers.
    found = audit(model, train, test, "amount", csv, text="branch")
    assert found.metrics["rmse"].empirical == pytest.approx(rmse(test.amount, model.predict(test)))
