import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import ermlab
from ermlab import InputError
from ermlab.cli import app

LONG = {"score": "score", "model": "model", "item": "item", "score_range": (0, 1)}


def wide_scores(rng, skills, n=400):
    ability = np.array(skills) + rng.normal(size=(n, 1)) + rng.normal(size=(n, len(skills)))
    return pd.DataFrame(1.0 * (ability > 0), columns=[f"m{j}" for j in range(len(skills))])


def as_long(wide):
    long = wide.rename_axis("item").reset_index()
    return long.melt("item", var_name="model", value_name="score")


def serious(result):
    return [finding.kind for finding in result.findings if finding.is_serious]


def holm(p_values, delta):
    passed, order = np.zeros(p_values.shape, bool), np.argsort(p_values, axis=None)
    n_tests = len(p_values) * (len(p_values) - 1)
    for k, at in enumerate(order[:n_tests]):
        if p_values.flat[at] > delta / (n_tests - k):
            break
        passed.flat[at] = True
    return passed


@pytest.mark.parametrize("seed", range(4))
def test_passes_and_fails_are_ranked_by_exact_sign_tests(seed):
    wide = wide_scores(np.random.default_rng(seed), np.linspace(1.2, 0, 9))
    wins = (wide.to_numpy()[:, :, None] > wide.to_numpy()[:, None, :]).sum(axis=0)
    p_values = stats.binom.sf(wins - 1, wins + wins.T, 0.5)
    ranking = ermlab.rank(as_long(wide), **LONG)

    assert set(ranking.best) == set(wide.columns[p_values.min(axis=0) > 0.05 / 8])
    exact, stricter = holm(p_values, 0.05), holm(p_values, 0.05 / 1.06)
    for j, name in enumerate(wide):
        low, high = ranking.ranks[name]
        assert 1 + stricter[:, j].sum() <= low <= 1 + exact[:, j].sum()
        assert 9 - exact[j].sum() <= high <= 9 - stricter[j].sum()
    assert exact.sum() > 10
    assert ranking.standings.proved


@pytest.mark.parametrize("score_range", [(0, 1), None])
def test_each_decided_pair_is_one_that_a_paired_certificate_decides(rng, score_range):
    skills = np.array([0.6, 0.45, 0.3, 0.28, 0])
    wide = pd.DataFrame(stats.norm.cdf(skills + rng.normal(size=(500, 5))), columns=list("abcde"))
    ranking = ermlab.rank(wide, score=list(wide), score_range=score_range)
    decided = {(m.name, other) for m in ranking.standings.models for other in m.beats}

    def shown(delta):
        how = {"score_range": score_range, "delta": delta}
        pairs = ((a, b) for a in wide for b in wide if a != b)
        return {
            (a, b)
            for a, b in pairs
            if ermlab.certify_scores(wide[a], other=wide[b], **how).lower > 0
        }

    assert set() < shown(0.05 / 20) <= decided <= shown(0.05 / (20 - len(decided)))
    assert ranking.standings.proved == (score_range is not None)


def test_every_layout_gives_the_same_ranking(rng, tmp_path):
    wide = wide_scores(rng, [1, 0.9, 0])
    long = as_long(wide)
    by_model = {name: rows.drop(columns="model") for name, rows in long.groupby("model")}
    for name, rows in by_model.items():
        rows.sample(frac=1, random_state=0).to_csv(tmp_path / f"{name}.csv", index=False)
    own = {"score": "score", "item": "item", "score_range": (0, 1)}
    rankings = [
        ermlab.rank(long, **LONG),
        ermlab.rank(wide.astype(bool), score=list(wide)),
        ermlab.rank(wide.assign(y=1), truth="y", prediction=list(wide), metric="accuracy"),
        ermlab.rank(by_model, **own),
        ermlab.rank(tmp_path, **own),
        ermlab.rank(sorted(tmp_path.iterdir()), **own),
    ]
    for ranking in rankings:
        assert ranking.ranks == {"m0": (1, 2), "m1": (1, 2), "m2": (3, 3)}
        frame = ranking.to_frame()
        assert frame["value"].to_list() == pytest.approx(
            wide.mean()[frame["prediction"].to_list()].tolist()
        )
        assert frame["may_be_best"].to_list() == [True, True, False]


def test_any_metric_ranks_in_its_own_direction(rng):
    y = rng.integers(2, size=1500)
    table = pd.DataFrame({n: y + rng.normal(0, s, len(y)) for n, s in [("b", 2), ("a", 0.5)]})
    table["y"] = y
    by_auc = ermlab.rank(table, truth="y", prediction=["b", "a"], metric="auc")
    by_rmse = ermlab.rank(table, truth="y", prediction=["b", "a"], metric="rmse")
    assert by_auc.best == by_rmse.best == ["a"]
    assert by_auc.metrics["auc"].empirical == pytest.approx(roc_auc_score(y, table["a"]))
    assert (by_auc.standings.proved, by_rmse.standings.proved) == (True, False)


def test_submissions_are_ranked_against_a_joined_solution(rng):
    solution = pd.DataFrame({"id": range(600), "target": rng.integers(2, size=600)})
    entries = {
        name: solution.assign(target=solution["target"] ^ (rng.random(600) < wrong))[::-1]
        for name, wrong in [("good", 0.1), ("poor", 0.3)]
    }
    columns = {"truth": "target", "prediction": "target", "item": "id", "metric": "accuracy"}
    ranking = ermlab.rank(entries, join=solution, on="id", **columns)
    assert ranking.best == ["good"]
    right = (entries["good"]["target"][::-1] == solution["target"]).mean()
    assert ranking.metrics["accuracy"].empirical == pytest.approx(right)


def test_samples_of_one_item_are_one_unit(rng):
    long = as_long(wide_scores(rng, [0.3, 0], n=60))
    once, often = (ermlab.rank(pd.concat([long] * n, ignore_index=True), **LONG) for n in (1, 50))
    assert often.ranks == once.ranks == {"m0": (1, 2), "m1": (1, 2)}
    assert often.metrics["score"].n == 60
    assert often.metrics["score"].lower == once.metrics["score"].lower


def test_ways_of_scoring_are_not_averaged_as_samples(rng):
    strict, loose = (as_long(wide_scores(rng, [s, s + 0.2])) for s in (-1, 1))
    long = pd.concat([strict.assign(way="strict"), loose.assign(way="loose")], ignore_index=True)
    assert serious(ermlab.rank(long, **LONG)) == ["pooled"]
    assert ermlab.rank(long, where="way=strict", **LONG)


def test_a_model_cannot_win_by_skipping_the_items_that_it_fails(rng):
    wide = wide_scores(rng, [0, 0])
    skipped = np.flatnonzero((wide["m0"] == 0) & (wide["m1"] == 1))
    wide.loc[skipped, "m0"] = np.nan
    for table, how in [(as_long(wide).dropna(), LONG), (as_long(wide), LONG)]:
        ranking = ermlab.rank(table, **how)
        assert (bool(ranking), serious(ranking)) == (False, ["missing_items"])
        assert ranking.findings[0].evidence["items"] == {"m0": list(map(str, skipped))}
    assert not ermlab.rank(wide, score=["m0", "m1"], score_range=(0, 1))


def test_a_missing_item_that_cannot_matter_is_named_in_a_note(rng):
    ranking = ermlab.rank(as_long(wide_scores(rng, [2, 0])).drop(index=7), **LONG)
    (finding,) = (one for one in ranking.findings if one.kind == "missing_items")
    assert (finding.is_serious, finding.evidence["items"]) == (False, {"m0": ["7"]})
    assert (ranking.best, ranking.data.rows) == (["m0"], 399)


def test_ranks_hold_whatever_a_few_missing_scores_were(rng):
    wide = wide_scores(rng, [2, 0, 0], n=4000).assign(m2=lambda t: t["m1"])
    wide.loc[rng.permutation(np.flatnonzero(wide["m1"]))[:40], "m2"] = 0
    wide.loc[rng.permutation(np.flatnonzero(wide["m1"] == 0))[:190], ["m1", "m2"]] = np.nan, 1
    ranking = ermlab.rank(wide, score=list(wide), score_range=(0, 1))
    assert (bool(ranking), ranking.ranks) == (True, {"m0": (1, 1), "m1": (2, 3), "m2": (2, 3)})


def test_missing_truths_leave_a_ranking_in_doubt(rng):
    wide = wide_scores(rng, [1, 0]).assign(y=np.where(rng.random(400) < 0.4, np.nan, 1))
    ranking = ermlab.rank(wide, truth="y", prediction=["m0", "m1"], metric="accuracy")
    assert serious(ranking) == ["missing_truth"]


def test_the_items_that_are_said_to_be_needed_separate_the_leaders():
    block = pd.DataFrame({"a": [1] * 12 + [0] * 8 + [1] * 30, "b": [0] * 12 + [1] * 38}, dtype=bool)
    needed = ermlab.rank(block, score=["a", "b"]).standings.n_needed

    def n_best(n):
        more = pd.concat([block] * round(n / 50)).sample(frac=1, random_state=0, ignore_index=True)
        return len(ermlab.rank(more, score=["a", "b"]).best)

    assert (n_best(0.8 * needed), n_best(1.2 * needed)) == (2, 1)


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda long: long[long["model"] == "m0"], {}),
        (lambda long: long.assign(item=range(len(long))), {}),
        (lambda long: long.assign(item=long["item"].mask(long.index == 3)), {}),
        (lambda long: pd.concat([long, long.assign(score=2 - 3 * long["score"])]), {}),
        (lambda long: long, {"item": None}),
        (lambda long: long, {"metric": "auc"}),
        (lambda long: long.assign(g=long["model"]), {"group": "g"}),
    ],
)
def test_what_cannot_be_ranked_is_refused(rng, change, options):
    with pytest.raises(InputError):
        ermlab.rank(change(as_long(wide_scores(rng, [1, 0], n=30))), **LONG | options)


def test_the_command_writes_a_page_in_which_names_stay_text(rng, tmp_path):
    wide = wide_scores(rng, [1, 0]).set_axis(["<script>$a_$", "b,c"], axis=1)
    as_long(wide).to_csv(table := tmp_path / "long.csv", index=False)
    flags = f"--model model --item item --score score --score-range 0 1 --out {tmp_path}/out"
    assert CliRunner().invoke(app, ["rank", str(table), *flags.split()]).exit_code == 0
    written = json.loads((tmp_path / "out/ranking.json").read_text())["ranking"]
    assert [model["beats"] for model in written["models"]] == [["b,c"], []]
    page = (tmp_path / "out/ranking.html").read_text("utf-8")
    assert ("<script>$" in page, page.count("<img")) == (False, 1)

    as_long(wide)[100:].to_csv(table, index=False)
    assert CliRunner().invoke(app, ["rank", str(table), *flags.split()]).exit_code == 3
