import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

import ermlab
from ermlab import InputError

ASKED = {"on": "id", "truth": "target", "prediction": "target", "require": "auc>=0.6"}


@pytest.fixture
def tables(rng):
    solution = pd.DataFrame({"id": range(300), "target": rng.integers(2, size=300)})
    submission = solution.assign(target=(solution["target"] + rng.normal(size=300)).round(3))
    return solution, submission.sample(frac=1, random_state=0)


def test_rows_are_paired_by_key_however_each_file_is_written(tables, tmp_path):
    solution, submission = tables
    solution.to_csv(truths := tmp_path / "solution.csv", index=False)
    submission.astype(float).to_csv(
        european := tmp_path / "a.csv", index=False, sep=";", decimal=","
    )
    renamed = submission.rename(columns={"id": "key"})
    expected = roc_auc_score(solution["target"], submission.sort_index()["target"])
    for first in (truths, solution, pl.from_pandas(solution).lazy()):
        for second, on in [(european, "id"), (submission, ["id"]), (renamed, "id=key")]:
            result = ermlab.sign_off(first, join=second, **ASKED | {"on": on})
            assert (result.passed, result.metrics["auc"].empirical) == (
                True,
                pytest.approx(expected),
            )


@pytest.mark.parametrize("side", [0, 1])
def test_keys_without_a_partner_are_named_and_nothing_passes(tables, side):
    cut = [table.drop(index=[17, 230]) if k == side else table for k, table in enumerate(tables)]
    result = ermlab.sign_off(cut[0], join=cut[1], **ASKED)
    assert (result.passed, sorted(result.findings[0].evidence["keys"])) == (False, ["17", "230"])
    assert ermlab.sign_off(cut[0], join=cut[1], **ASKED, accept="unmatched_keys").data.rows == 298


def test_repeated_keys_are_named(tables):
    solution, submission = tables
    with pytest.raises(InputError, match="'17'"):
        ermlab.sign_off(solution, join=pd.concat([submission, submission.loc[[17]]]), **ASKED)
    twice = pd.concat([solution, solution.loc[[17]]], ignore_index=True)
    result = ermlab.sign_off(twice, join=submission, **ASKED)
    assert (result.passed, result.findings[0].evidence["keys"]) == (False, ["17"])


def test_rows_that_where_leaves_out_need_no_partner(tables):
    solution, submission = tables
    solution["usage"] = np.where(solution["id"] % 3, "private", "public")
    private = submission[submission["id"] % 3 > 0]
    for second in (submission, private):
        result = ermlab.sign_off(solution, join=second, where="usage=private", **ASKED)
        assert (result.passed, result.data.rows) == (True, 200)


def test_another_models_rows_do_not_excuse_missing_predictions(tables):
    solution, submission = tables
    long = pd.concat(
        [submission[:200].assign(model="a"), submission.assign(model="b")], ignore_index=True
    )
    for first, second in [(solution, long), (long, solution)]:
        passed = [
            ermlab.sign_off(first, join=second, where=f"model={m}", **ASKED).passed for m in "ab"
        ]
        assert passed == [False, True]


def test_a_table_to_look_up_may_serve_many_rows_and_have_spare_ones(rng):
    rows = pd.DataFrame({"shop": rng.integers(4, size=400), "ok": rng.random(400) < 0.9})
    shops = pd.DataFrame({"shop": range(6), "region": list("aabbcc")})
    result = ermlab.sign_off(
        rows, join=shops, on="shop", score="ok", by="region", require="score>0.7"
    )
    assert (result.passed, result.to_frame()["segment"].to_list()) == (True, [None, "a", "b"])


def test_an_audit_takes_its_target_from_a_second_file(rng, tmp_path):
    table = pd.DataFrame({"id": range(300), "x": rng.normal(size=300)})
    table["y"] = table["x"] + rng.normal(0, 1, 300)
    table[["id", "x"]].to_csv(inputs := tmp_path / "inputs.csv", index=False)
    how = {"target": "y", "model": Ridge(), "twins": False, "rivals": False, "random_state": 0}
    whole = ermlab.audit(table, **how).metrics["rmse"].empirical
    for first in (inputs, table[["id", "x"]]):
        apart = ermlab.audit(first, join=table[["id", "y"]][::-1], on="id", **how)
        assert apart.metrics["rmse"].empirical == pytest.approx(whole)


@pytest.mark.parametrize("options", [{"on": None}, {"join": None}, {"on": "target"}])
def test_tables_that_cannot_be_paired_are_refused(tables, options):
    with pytest.raises(InputError):
        ermlab.sign_off(tables[0], **{"join": tables[1], **ASKED} | options)
