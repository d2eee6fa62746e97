import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ermlab
from ermlab import InputError

COLUMNS = {"score": "judge", "human": "human", "score_range": (0, 1)}


def judged(rng, n=4000, n_labels=400, leniency=0.25):
    """People pass 60%. The judge passes those, and some of the rest."""
    people = 1.0 * (rng.random(n) < 0.6)
    judge = np.maximum(people, rng.random(n) < leniency)
    is_labelled = rng.permutation(n) < n_labels
    return pd.DataFrame({"judge": judge, "human": np.where(is_labelled, people, np.nan)})


def test_a_lenient_judge_passes_only_as_given(rng):
    table = judged(rng)
    assert ermlab.sign_off(
        table[["judge"]], score="judge", score_range=(0, 1), require="score>=0.66"
    )
    for approximate in (False, True):
        result = ermlab.sign_off(table, **COLUMNS, require="score>=0.66", approximate=approximate)
        assert (result.passed, result.metrics["score"].proved) == (False, not approximate)


def test_the_proved_bounds_are_binomial_ones_on_the_labelled_rows(rng):
    table = judged(rng)
    found, both = ermlab.sign_off(table, **COLUMNS).metrics, table.dropna()
    hits = {"score": both["human"].sum(), "judge_agreement": (both["human"] == both["judge"]).sum()}
    for name, k in hits.items():
        exact = stats.binomtest(int(k), len(both)).proportion_ci(0.9)
        assert (found[name].lower, found[name].upper) == pytest.approx(exact, abs=1e-6)
    bias = found["judge_bias"]
    assert bias.empirical == pytest.approx((both["judge"] - both["human"]).mean())
    assert 0.05 < bias.lower < 0.1 < bias.upper < 0.15


def test_the_corrected_score_is_the_regression_estimate(rng):
    table = judged(rng)
    both, how = table.dropna(), {"human": table["human"], "score_range": (0, 1)}
    line = stats.linregress(both["judge"], both["human"])
    found = ermlab.certify_scores(table["judge"], **how, approximate=True)
    assert found.empirical == pytest.approx(line.intercept + line.slope * table["judge"].mean())
    residuals = both["human"] - line.slope * both["judge"]
    error = (residuals.var() / 400 + (line.slope * table["judge"]).var() / 4000) ** 0.5
    assert found.upper - found.lower == pytest.approx(2 * 1.645 * error, rel=0.1)


def test_a_perfect_few_labels_give_no_certainty():
    human = [1.0] * 10 + [None] * 990
    found = ermlab.certify_scores([1] * 1000, human=human, score_range=(0, 1), approximate=True)
    assert found.lower < 0.85


def test_labels_only_where_the_judge_passed_are_serious(rng):
    table = judged(rng)
    table.loc[table["judge"] == 0, "human"] = np.nan
    result = ermlab.sign_off(table, **COLUMNS, require="score>=0.7")
    assert result.metrics["score"].lower > 0.7
    assert (result.passed, result.findings[0].kind) == (False, "biased_labels")


@pytest.mark.parametrize("role", ["time", "weight", "group"])
def test_labels_that_go_with_a_time_a_weight_or_a_size_are_serious(rng, role):
    table = judged(rng, n_labels=4000)
    position = np.arange(4000)
    table["x"] = {
        "time": position,
        "weight": 1 + (position > 999),
        "group": np.where(position < 1000, position, 1000 + position // 30),
    }[role]
    table.loc[(position >= 1000) | (rng.random(4000) < 0.6), "human"] = np.nan
    kinds = {f.kind for f in ermlab.sign_off(table, **COLUMNS, **{role: "x"}).findings}
    assert "biased_labels" in kinds


def test_the_first_rows_of_a_shuffled_file_are_a_random_part(rng):
    table = judged(rng, n_labels=4000).assign(id=range(4000))
    table.loc[300:, "human"] = np.nan
    assert ermlab.sign_off(table, **COLUMNS)


def test_labels_on_whole_random_groups_are_not(rng):
    table = judged(rng, n_labels=4000).assign(question=np.arange(4000) // 4)
    table["topic"] = rng.choice(list("abcdefgh"), 1000).repeat(4)
    table.loc[(rng.random(1000) > 0.2).repeat(4), "human"] = np.nan
    result = ermlab.sign_off(table, **COLUMNS, group="question", require="score>=0.5")
    assert result.passed


def test_a_segment_without_labels_does_not_pass(rng):
    table = judged(rng).assign(topic="common")
    table.loc[np.flatnonzero(table["human"].isna())[:20], "topic"] = "rare"
    for approximate in (False, True):
        how = {"by": "topic", "require": "score>=0.1", "approximate": approximate}
        assert ermlab.sign_off(table, **COLUMNS, **how).passed is False


def test_labels_may_come_in_a_file_of_their_own(rng):
    table = judged(rng).rename_axis("id").reset_index()
    labels = table[["id", "human"]].dropna()
    apart = ermlab.sign_off(table[["id", "judge"]], join=labels, on="id", **COLUMNS)
    assert apart
    assert not ermlab.sign_off(
        table[["id", "judge"]], join=labels.replace({"human": {0: None}}), on="id", **COLUMNS
    )
    assert apart.to_frame().equals(ermlab.sign_off(table, **COLUMNS).to_frame())


@pytest.mark.parametrize(
    "options", [{"human": "judge"}, {"against": "old"}, {"human": "empty"}, {"human": "large"}]
)
def test_labels_that_cannot_correct_a_judge_are_refused(rng, options):
    table = judged(rng).assign(old=0.5, empty=np.nan, large=lambda t: 5 * t["human"])
    with pytest.raises(InputError):
        ermlab.sign_off(table, **COLUMNS | options)
