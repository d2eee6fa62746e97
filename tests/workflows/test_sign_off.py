import inspect
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from typer.main import get_command
from typer.testing import CliRunner

import ermlab
from ermlab import InputError, sign_off
from ermlab.cli import app


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    p = rng.beta(0.3, 0.3, 600).round(3)
    columns = {"y": (rng.random(600) < p) * 1, "p": p, "q": rng.random(600).round(3)}
    frame = pl.DataFrame(
        columns | {"shop": rng.choice(["<b>", "b"], 600), "id": np.arange(600) // 3}
    )
    frame.write_csv("t.csv")
    return frame


def command(arguments, status=0):
    result = CliRunner().invoke(app, shlex.split(arguments), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def error_rate(columns, **options):
    options = {"truth": "y", "prediction": "p", "loss": "zero_one"} | options
    return sign_off(pl.DataFrame(columns) if isinstance(columns, dict) else columns, **options)


def serious(result):
    return [finding.kind for finding in result.findings if finding.severity == "serious"]


@pytest.mark.parametrize(("name", "function"), [("certify", sign_off), ("audit", ermlab.audit)])
def test_python_takes_what_the_command_takes(name, function):
    flags = {p.opts[0] for p in get_command(app).commands[name].params if p.opts[0][0] == "-"}
    arguments = {f"--{key.replace('_', '-')}" for key in inspect.signature(function).parameters}
    assert flags - arguments <= {"--seed", "--out", "--json", "--metric", "--config", "--verbose"}


def test_the_command_gives_the_same_numbers_and_files(frame):
    flags = "--truth y --prediction p --against q --loss brier --by shop --group id --max-risk 0"
    command(f"certify t.csv {flags} --seed 5 --out filed")
    expected = json.loads(Path("filed/certificate.json").read_text())
    options = {"against": "q", "by": "shop", "group": "id", "max_risk": 0, "random_state": 5}
    for data in ("t.csv", Path("t.csv"), frame, pd.read_csv("t.csv")):
        result = error_rate(data, loss="brier", **options)
        found = result.to_dict()
        assert {key for key in found if found[key] != expected[key]} <= {"command", "data"}
        differ = {key for key, value in found["data"].items() if value != expected["data"][key]}
        assert differ <= {"table", "sha256", "read_as"}
    assert result.passed is True
    assert result.metrics["brier"].upper == expected["certificates"][0]["upper"]
    result.save("saved")
    assert json.loads(Path("saved/certificate.json").read_text()) == result.to_dict()
    assert "Passed" in Path("saved/certificate.html").read_text()


def test_the_recorded_call_repeats_the_run(frame):
    first = error_rate(frame, loss="log", cap=np.float64(4), positive=np.int8(1), na=["x"])
    again = eval(first.command, {"ermlab": ermlab, "data": frame})
    assert (again.to_dict(), first.passed) == (first.to_dict(), None)


def test_a_frames_hash_follows_its_values(frame):
    hashes = [
        error_rate(data, threshold=0.5).data.sha256
        for data in (frame, pd.read_csv("t.csv"), frame.with_columns(pl.col("p") / 2))
    ]
    assert hashes[0] == hashes[1] != hashes[2]


def test_errors_name_options_as_the_caller_types_them():
    with pytest.raises(InputError, match=r"threshold=0\.5"):
        error_rate("t.csv")
    said = command("certify t.csv --truth y --prediction p --loss zero_one", 2).stderr
    assert "--threshold 0.5" in said


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros((3, 2)), "got ndarray"),
        (pd.DataFrame([[1, 1, 0]], columns=["y", "p", "p"]), "'p' twice"),
        (pd.DataFrame({"y": [1, 0], "p": [1, None]}), "lacks one in row 1"),
    ],
)
def test_what_is_no_table(data, message):
    with pytest.raises(InputError, match=message):
        error_rate(data)


@pytest.mark.parametrize("threshold", [0.7, 0.1, np.float32(0.1), float(np.float32(0.1))])
def test_a_float32_score_reaches_the_threshold_that_it_prints_as(threshold):
    columns = {"y": [1, 0] * 20, "p": np.float32([threshold, 0.05] * 20)}
    assert error_rate(columns, threshold=threshold).metrics["zero_one"].empirical == 0


@pytest.mark.parametrize("threshold", [0, -0.5, 1.5])
@pytest.mark.parametrize(
    ("classes", "old_codes"),
    [([0, 1], [0, 1]), ([0, 1], [-1, 1]), ([1, 2], [1, 2]), ("ab", "ab"), ("ab", [False, True])],
)
def test_a_threshold_does_not_cut_a_column_of_labels(threshold, classes, old_codes):
    y = np.arange(400) % 2
    new, old = (np.where(np.arange(400) < wrong, 1 - y, y) for wrong in (100, 20))
    columns = {"y": [classes[k] for k in y], "p": threshold + (new - 0.5) * np.linspace(1, 3, 400)}
    columns["old"] = [old_codes[k] for k in old]
    result = error_rate(
        columns, against="old", threshold=threshold, positive=classes[1], max_risk=0
    )
    assert result.metrics["zero_one_diff"].empirical == pytest.approx(0.2)
    assert result.passed is False


def test_a_threshold_that_has_two_readings_is_refused():
    with pytest.raises(InputError, match="threshold would change them"):
        error_rate({"y": [0, 1] * 9, "p": [0, 1] * 9}, threshold=3)


@pytest.mark.parametrize("classes", [["1", "2"], ["mild", "severe"]])
@pytest.mark.parametrize("word", ["NA", "null", "?", "n/a"])
def test_a_class_that_is_taken_for_missing_passes_no_gate(classes, word):
    columns = {"y": [*classes, word] * 50, "p": [*classes, classes[0]] * 50}
    guessed = error_rate(columns, max_risk=0.1)
    assert (guessed.passed, serious(guessed)) == (False, ["ambiguous_missing", "missing_truth"])
    assert repr(word) in str(guessed)
    assert serious(error_rate(columns, max_risk=0.1, na=word)) == ["missing_truth"]
    assert error_rate(columns, max_risk=0.1, na=word, accept="missing_truth").passed is True
    assert error_rate(columns, text="y").metrics["zero_one"].empirical == pytest.approx(1 / 3)


def test_the_command_exits_on_a_serious_finding_and_not_on_an_empty_cell():
    flags = "certify m.csv --truth y --prediction p --loss zero_one --max-risk 0.5"
    Path("m.csv").write_text("y,p\n" + "1,1\n2,2\nNone,1\n" * 40)
    assert "'None' in 'y' was taken for a missing value" in command(flags, 3).output
    Path("m.csv").write_text("y,p\n" + "1,1\n2,2\n,1\n" * 40)
    command(flags)


def test_a_dash_among_amounts_may_be_zero():
    columns = {"y": ["1.5", "-", "NA"] * 9, "p": [1.5, 9, 9] * 9}
    (finding,) = (f for f in error_rate(columns, loss="mae", cap=9).findings if f.is_serious)
    assert finding.message.startswith("'-' in 'y'")


def test_a_segment_without_truths_is_a_row_with_no_bound():
    columns = {"y": [1, 0, None] * 100, "p": [1, 0, 1] * 100, "s": ["a", "a", "b"] * 100}
    result = error_rate(columns, by="s", max_risk=0.1)
    *others, empty = result.to_dict()["certificates"]
    assert (empty["segment"], empty["n"], empty["empirical"], empty["vacuous"]) == (
        "b",
        0,
        None,
        True,
    )
    assert [entry["delta"] for entry in others] == [0.05, 0.05]
    assert (result.passed, serious(result)) == (False, ["missing_truth", "empty_segment"])
    assert result.to_frame()["segment", "n"].rows() == [(None, 200), ("a", 200), ("b", 0)]
    result.save("filed")
    assert "no rows" in Path("filed/certificate.html").read_text()


def test_groups_and_segments_follow_the_rule_for_labels():
    columns = {"y": [0, 1] * 6, "p": [0, 1] * 6, "g": ["7", "7.0", "8", "p1", "P1", "8e0"] * 2}
    result = error_rate(columns, group="g", by="g")
    assert (result.metrics["zero_one"].n, len(result.entries)) == (4, 5)
    assert serious(result) == ["similar_groups"]
    assert serious(error_rate(columns, group="g", text="g")) == []


@pytest.mark.parametrize("options", [{"loss": "brier"}, {"threshold": 0.5}])
def test_the_winning_classs_score_passes_no_gate(frame, options):
    winning = frame.with_columns(p=pl.max_horizontal("p", 1 - pl.col("p")))
    result = error_rate(winning, max_risk=0.9, **options)
    assert (result.passed, serious(result)) == (False, ["winning_class_score"])
    assert error_rate(frame, max_risk=0.9, **options).passed is True


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"y": [1] * 9, "p": [0.9] * 9}, {}, "Pass positive="),
        ({"y": ["a", "b"], "p_a": [0.9, 0.1]}, {"positive": "b"}, "named after the class 'a'"),
    ],
)
def test_the_positive_class_is_never_guessed(columns, options, message):
    with pytest.raises(InputError, match=message):
        error_rate(columns, prediction=list(columns)[1], loss="brier", **options)


@pytest.mark.parametrize(
    "flags", ["--group shop --group id", "--loss=log", "--seed 1 --seed 2", "--header --no-header"]
)
def test_a_repeated_flag_is_refused(flags):
    start = "certify t.csv --truth y --prediction p --loss brier"
    assert "takes one value" in command(f"{start} {flags}", 2).stderr
    command(f"{start} --loss brier")


def test_na_beside_zero_and_one_is_missing_and_nan_may_be_a_name():
    assert error_rate({"y": ["0", "1", "NA"] * 50, "p": [0, 1, 1] * 50}, max_risk=0.5)
    assert not error_rate(
        {"y": ["Al", "Bo", "Nan"] * 50, "p": ["Al", "Bo", "Al"] * 50}, max_risk=0.5
    )


@pytest.mark.parametrize(
    ("old", "positive"), [([1] * 100, 2), ([1, 2] * 49 + [1, 7], 2), ([0, 1] * 49 + [0.5, 1], 1)]
)
def test_labels_that_a_threshold_could_misread_are_refused(old, positive):
    columns = {
        "y": [positive - 1, positive] * 50,
        "p": np.linspace(-1, 1, 100),
        "old": np.array(old),
    }
    with pytest.raises(InputError, match="is for scores, but 'old'"):
        error_rate(columns, against="old", threshold=0, positive=positive)


@pytest.mark.parametrize(
    ("columns", "options", "kind"),
    [
        ({"y": ["yes"], "p": ["no"]}, {"positive": 1, "metrics": "recall"}, "absent_class"),
        ({"y": ["spam"], "p": [0.01]}, {"positive": "spma", "loss": "brier"}, "absent_class"),
        (
            {"y": ["n"] * 20 + ["y"], "p": ["n"] * 19 + ["ja", "y"]},
            {"positive": "y", "metrics": "recall"},
            "unknown_class",
        ),
        ({"y": [0, 1], "p": [0, 1]}, {"loss": "hinge"}, "labels_as_scores"),
        ({"y": [0, 1] * 9, "p": range(70, 88)}, {"threshold": 60}, "winning_class_score"),
    ],
)
def test_other_serious_findings(columns, options, kind):
    assert kind in serious(error_rate(columns, **options))


def test_a_positive_class_does_not_merge_the_other_labels():
    columns = {"y": ["n"] * 20 + ["y"], "p": ["n"] * 19 + ["ja", "y"]}
    assert error_rate(columns, positive="y").metrics["zero_one"].empirical == pytest.approx(1 / 21)


def test_similarities_above_one_half_are_no_winning_classs_score():
    assert not serious(error_rate({"y": [0, 1] * 50, "p": [0.6, 0.9] * 50}, threshold=0.8))


def test_ones_own_loss_gets_booleans():
    missed = ermlab.Loss(lambda y, p: (y == 1) & (p == 0), 1)
    assert error_rate({"y": [True], "p": [False]}, loss=missed).metrics["loss"].empirical == 1


def test_values_in_place_of_names_are_refused(frame):
    for options in (
        {"truth": frame["y"]},
        {"prediction": frame["y"].to_numpy()},
        {"group": ["p", "q"]},
    ):
        with pytest.raises(InputError, match="For arrays, use certify_predictions"):
            error_rate(frame, threshold=0.5, **options)
