"""Inspect 0.3.299 wrote the logs in inspect_logs/, with its mock model, 6 samples and 2 epochs."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import ermlab
from ermlab import InputError
from ermlab.cli import app

LOGS = Path(__file__).with_name("inspect_logs")


def inspect_log(path, values, status="success", total=None, config=(), **more):
    """Write a .json log from each sample's values by epoch. None is a sample that failed."""
    samples = [
        {"id": k, "epoch": epoch, "scores": None if value is None else {"match": {"value": value}}}
        for k, own in enumerate(values)
        for epoch, value in enumerate(own, 1)
    ]
    run = {"task": "sums", "model": path.stem, "config": dict(config), "dataset": {"samples": 500}}
    results = {"total_samples": total or len(samples)}
    log = {"version": 2, "status": status, "eval": run, "results": results, "samples": samples}
    path.write_text(json.dumps(log | more, indent=2))
    return path


def harness_log(path, by_filter, task="sums"):
    path.mkdir(exist_ok=True)
    rows = (
        {"doc_id": k, "doc": {"q": k}, "filtered_resps": ["4"], "filter": name, "metrics": ["acc"]}
        | {"doc_hash": f"{task}{k}", "acc": float(value)}
        for name, values in by_filter.items()
        for k, value in enumerate(values)
    )
    file = path / f"samples_{task}_2025-01-31T12-00-00.000000.jsonl"
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


@pytest.mark.parametrize(("name", "reported"), [("strong", 11 / 12), ("weak", 9 / 12)])
def test_a_log_that_inspect_wrote_gives_its_own_accuracy(name, reported):
    for score in (None, "match", "score_match", "scores.match.value"):
        found = ermlab.sign_off(LOGS / f"{name}.eval", score=score).metrics["score"]
        assert (found.empirical, found.n, found.proved) == (pytest.approx(reported), 6, True)


def test_logs_name_their_models_and_their_metadata():
    assert list(ermlab.rank(LOGS).ranks) == ["mockllm/strong", "mockllm/weak"]
    frame = ermlab.sign_off(LOGS / "weak.eval", by="metadata.parity").to_frame()
    assert frame["segment"].to_list() == [None, "even", "odd"]


def test_letters_are_grades_in_a_log_and_in_any_table(tmp_path):
    log = inspect_log(tmp_path / "a.json", [["C"], ["P"], ["I"], ["N"], ["C"]])
    for table in (log, pd.DataFrame({"match": list("CPINC")})):
        found = ermlab.sign_off(table, score="match").metrics["score"]
        assert (found.empirical, found.proved) == (0.5, True)


def test_samples_that_failed_count_against_a_pass(tmp_path, rng):
    values = rng.permutation([["C"]] * 150 + [[None]] * 50).tolist()
    log = inspect_log(tmp_path / "a.json", values)
    assert ermlab.sign_off(log, require="score>=0.6").passed
    result = ermlab.sign_off(log, require="score>=0.8")
    assert (result.passed, result.findings[0].kind) == (False, "missing_truth")


def test_a_run_that_was_cut_short_does_not_pass(tmp_path):
    log = inspect_log(tmp_path / "a.json", [["C"]] * 100, status="cancelled", total=500)
    result = ermlab.sign_off(log, require="score>=0.5")
    assert (result.passed, result.findings[0].kind) == (False, "missing_items")


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_limit_needs_shuffled_samples(tmp_path, is_shuffled):
    config = {"limit": 100, "sample_shuffle": is_shuffled}
    log = inspect_log(tmp_path / "a.json", [["C"]] * 100, config=config)
    assert ermlab.sign_off(log, require="score>=0.5").passed == is_shuffled


def test_epochs_are_reduced_as_the_log_has_them(tmp_path):
    reduced = [{"sample_id": k, "value": value} for k, value in enumerate([1, 0, 0, 0])]
    log = inspect_log(
        tmp_path / "a.json",
        ["CC", "CI", "IC", "CI"],
        config={"epochs_reducer": ["at_least_2"]},
        reductions=[{"scorer": "match", "reducer": "at_least_2", "samples": reduced}],
    )
    assert ermlab.sign_off(log).metrics["score"].empirical == 0.25


def test_epochs_do_not_pool_the_models_of_a_ranking(tmp_path, rng):
    for name, skill in [("a", 0.9), ("b", 0.3)]:
        inspect_log(
            tmp_path / f"{name}.json", np.where(rng.random((80, 3)) < skill, "C", "I").tolist()
        )
    ranking = ermlab.rank(tmp_path)
    assert (bool(ranking), ranking.best) == (True, ["a"])


def test_a_filter_is_chosen_only_in_the_tasks_that_have_it(tmp_path):
    for model in "ab":
        harness_log(tmp_path / model, {"strict": [0] * 10, "loose": [1] * 10}, "sums")
        harness_log(tmp_path / model, {"none": [0] * 30}, "products")
    assert ermlab.rank(tmp_path, where="filter=loose").metrics["score"].empirical == 0.25


def test_logs_that_were_concatenated_are_refused(tmp_path):
    (both := tmp_path / "a.eval").write_bytes(b"".join(map(Path.read_bytes, LOGS.iterdir())))
    with pytest.raises(InputError):
        ermlab.sign_off(both)


def test_filters_are_never_pooled_and_the_advice_works(tmp_path):
    log = harness_log(tmp_path, {"strict": [1] + [0] * 9, "loose": [1] * 8 + [0] * 2})
    refusal = CliRunner().invoke(app, ["certify", str(log)], env={"COLUMNS": "999"})
    advice = shlex.split(re.search(r"--where \S+\w", refusal.output)[0])
    printed = CliRunner().invoke(app, ["certify", str(log), *advice, "--json"]).stdout
    assert json.loads(printed)["metrics"]["score"]["empirical"] == 0.1
    assert ermlab.sign_off(log, by="filter").to_frame()["value"][1:].sort().to_list() == [0.1, 0.8]


def test_a_folder_of_the_harness_is_ranked_over_all_its_tasks(tmp_path, rng):
    scores = {model: rng.random((2, 200)) < skill for model, skill in [("a", 0.8), ("b", 0.5)]}
    for model, by_task in scores.items():
        for task, values in zip(["sums", "products"], by_task, strict=True):
            harness_log(tmp_path / model, {"none": values}, task)
        (tmp_path / model / "results_2025-01-31T12-00-00.json").write_text("{}")
    ranking = ermlab.rank(tmp_path)
    assert (ranking.best, ranking.data.rows, ranking.standings.proved) == (["a"], 400, True)
    assert ranking.metrics["score"].empirical == pytest.approx(np.mean(scores["a"]))


def test_logs_of_different_tasks_are_not_paired(tmp_path):
    logs = [harness_log(tmp_path / m, {"none": [1, 0] * 9}, task) for m, task in ["ax", "by"]]
    with pytest.raises(InputError):
        ermlab.rank(logs)


@pytest.mark.parametrize("keep", [0.5, 0.99])
def test_a_damaged_log_is_refused(tmp_path, keep):
    for whole in (LOGS / "weak.eval", inspect_log(tmp_path / "a.json", [["C"]] * 100)):
        content = whole.read_bytes()
        (cut := tmp_path / f"cut{whole.suffix}").write_bytes(content[: int(keep * len(content))])
        with pytest.raises(InputError):
            ermlab.sign_off(cut)


def test_nested_fields_have_dotted_names(tmp_path):
    rows = [{"y": k % 2, "out": {"ranked": [{"p": k % 2 + k / 100}]}} for k in range(40)]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for table in (path, pd.DataFrame(rows)):
        result = ermlab.sign_off(table, truth="y", prediction="out.ranked.0.p", metrics="auc")
        assert result.metrics["auc"].empirical == 1
