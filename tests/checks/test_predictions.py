import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from ermlab import InputError, choose_threshold, sign_off


def signed(frame, **options):
    metric = "accuracy" if frame["y"].dtype.is_integer() else "mae"
    result = sign_off(frame, truth="y", prediction="p", **{"metrics": metric} | options)
    json.dumps(result.to_dict(), allow_nan=False)
    return result


def serious(frame, **options):
    return {one.kind: one for one in signed(frame, **options).findings if one.is_serious}


def shuffled(frame):
    return frame.sample(fraction=1, shuffle=True, seed=0)


def labels(rng, n=300, error_rate=0.2):
    y = rng.integers(0, 2, n)
    return pl.DataFrame({"y": y, "p": y ^ (rng.random(n) < error_rate)})


def numbers(rng, n=300):
    y = rng.normal(size=n)
    return pl.DataFrame({"y": y, "p": y + np.exp(y) * rng.normal(size=n)})


@pytest.mark.parametrize("draw", [labels, numbers])
def test_stacked_copies(draw, rng):
    frame = draw(rng)
    assert not serious(frame)
    assert serious(pl.concat([frame] * 3))["copies"].evidence["copies"] == 600
    assert "copies" in serious(pl.concat([frame] * 2).with_row_index())
    assert not serious(pl.concat([frame.with_row_index("k")] * 3), group="k")


def test_copies_that_were_shuffled_or_partial(rng):
    frame = numbers(rng)
    assert "copies" in serious(shuffled(pl.concat([frame] * 2)))
    assert "copies" in serious(shuffled(pl.concat([frame, frame[:200]])))


def test_chance_explains_the_repeats_of_rounded_values(rng):
    for digits in (0, 1, 2):
        assert not serious(numbers(rng, 5000).with_columns(pl.all().round(digits)))


def test_a_pattern_typed_by_hand_is_left_alone():
    assert not serious(pl.DataFrame({"y": [0, 1, 1] * 100, "p": [0, 1, 0] * 100}))
    assert not serious(pl.DataFrame({"y": [0, 1] * 100, "p": [1, 0] * 10 + [0, 1] * 90}))


@pytest.mark.parametrize("name", ["rowIndex", "k"])
def test_each_row_saved_once_for_each_setting(name, rng):
    base = labels(rng).with_row_index(name, 1)
    settings = [
        base.with_columns(p=base["p"] ^ pl.Series(rng.random(300) < 0.05).cast(int), mtry=mtry)
        for mtry in (2, 4, 8)
    ]
    found = serious(shuffled(pl.concat(settings)))["shared_entity"]
    assert found.columns == (name,)
    assert 2 < found.evidence["variance_inflation"] < 3
    assert not serious(pl.concat(settings), where="mtry=4")


@pytest.mark.parametrize("n_values", [12, 100])
@pytest.mark.parametrize(
    "spell", [str, "H{:03}".format, lambda k: "q" * (1 + k // 26) + chr(97 + k % 26)]
)
def test_repeated_values_are_serious_only_if_their_errors_are_related(spell, n_values, rng):
    who = rng.integers(0, n_values, 900)
    names = pl.Series([spell(k) for k in who.tolist()])
    assert not serious(labels(rng, 900).with_columns(ward=names))
    related = labels(rng, 900, rng.choice([0.02, 0.6], n_values)[who]).with_columns(ward=names)
    assert serious(related)["shared_entity"].columns == ("ward",)
    assert not serious(related, by="ward", text="ward")
    assert not serious(related, group="ward")


def test_an_error_that_grows_with_a_quantity_is_no_dependence(rng):
    age = rng.integers(18, 90, 3000)
    assert not serious(labels(rng, 3000, age / 150).with_columns(age=age))


def test_two_graders_are_not_pooled(rng):
    strict = rng.random(300) < 0.15
    scores = {"strict": strict, "lenient": strict | (rng.random(300) < 0.6)}
    log = pl.concat(
        pl.DataFrame({"doc": range(300), "grader": name, "ok": ok}) for name, ok in scores.items()
    )
    for group in (None, "doc"):
        result = sign_off(log, score="ok", require="score>=0.3", group=group)
        assert not result.passed
        assert (result.findings[0].kind, result.findings[0].columns) == ("pooled", ("grader",))
    for name, ok in scores.items():
        result = sign_off(log, score="ok", where=f"grader={name}")
        assert result
        assert (result.metrics["score"].empirical, result.data.rows) == (ok.mean(), 300)
    for wrong in ("grader", "grader=mild"):
        with pytest.raises(InputError, match=r"where|strict"):
            sign_off(log, score="ok", where=wrong)


def test_samples_of_one_grader_are_groups(rng):
    chance = rng.choice([0.1, 0.9], 100).repeat(4)
    log = pl.DataFrame({"q": np.arange(400) // 4, "run": np.arange(400) % 4})
    log = log.with_columns(ok=rng.random(400) < chance)
    assert sign_off(log, score="ok").findings[0].kind == "shared_entity"
    assert sign_off(log, score="ok", group="q")


@pytest.mark.parametrize(
    "column", [{"fold_idx": [1, 2, 3]}, {"id": ["Fold01", "Fold02", "Fold03"]}]
)
def test_predictions_from_folds_prove_nothing(column, rng):
    plain = numbers(rng).select(y=pl.col("y").gt(0).cast(int), p="p")
    frame = plain.hstack(pl.concat([pl.DataFrame(column)] * 100))
    asked = {"metrics": "auc", "require": "auc>=0.6"}
    proved, found = (signed(one, metrics="auc").metrics["auc"] for one in (plain, frame))
    assert (proved.proved, found.proved) == (True, False)
    assert found.empirical == pytest.approx(proved.empirical)
    assert not signed(frame, **asked).passed
    assert signed(frame, **asked, approximate=True).passed
    assert signed(frame, **asked, accept="out_of_fold").metrics["auc"].proved


def test_slips_are_named(rng):
    frame = numbers(rng).select(y=pl.col("y").gt(0).cast(int), p="p")
    frame = frame.with_columns(negated=-pl.col("p"), cut=pl.col("p").gt(0).cast(int))

    def slips(result):
        shown = " ".join(str(result).split())
        return {f.kind: f.is_serious for f in result.findings if f.message[:40] in shown}

    assert not slips(signed(frame, metrics="auc"))
    for name, kind in [("negated", "reversed_scores"), ("cut", "labels_as_scores")]:
        assert slips(signed(frame.with_columns(p=name), metrics="auc")) == {kind: False}
        assert slips(signed(frame, metrics="auc", against=name)) == {kind: True}
    regions = frame.with_columns(
        p="cut", region=np.repeat(["North", "NORTH", "South"], [140, 10, 150])
    )
    assert slips(signed(regions, by="region")) == {"similar_segments": False}
    assert slips(signed(regions, by="region", min_rows=20)) == {"similar_segments": True}


def scans(rng, n_patients=150, sizes=20):
    who = np.arange(n_patients).repeat(sizes)
    y = rng.integers(0, 2, n_patients)[who]
    return y, 2 * y + rng.normal(size=n_patients)[who] + 0.1 * rng.normal(size=len(who)), who


def test_a_threshold_needs_the_patients(rng):
    y, scores, who = scans(rng)
    with pytest.raises(InputError, match="groups="):
        choose_threshold(y, scores, recall=0.8)
    assert choose_threshold(y, scores, recall=0.8, groups=who)[1].n == 150


def test_a_threshold_from_unequal_groups_keeps_its_guarantee(rng):
    def draw(n):  # Large groups are the hard ones.
        sizes = rng.choice([1, 8], n)
        y, scores, who = scans(rng, n, sizes)
        return y, scores - y * (sizes[who] > 1), who

    new_y, new_scores, _ = draw(50_000)
    recalls = []
    for _ in range(150):
        y, scores, who = draw(150)
        options = {"groups": who, "max_weight": 8, "accept": ["order", "copies"], "delta": 0.1}
        recalls.append(
            (new_scores[new_y == 1] >= choose_threshold(y, scores, recall=0.7, **options)[0]).mean()
        )
    assert 0.01 <= np.mean(np.array(recalls) < 0.7) <= 0.15
    with pytest.raises(InputError, match="max_weight"):
        choose_threshold(y, scores, recall=0.7, groups=who)


def test_errors_that_come_in_spells(rng):
    frame = labels(rng, 1000, np.repeat(rng.choice([0.02, 0.7], 50), 20))
    assert serious(frame)["order"].evidence["by"] == "position"
    stretched = signed(frame, stretch=serious(frame)["order"].evidence["stretch"])
    assert stretched
    assert stretched.metrics["accuracy"].proved
    assert stretched.metrics["accuracy"].lower < signed(frame).metrics["accuracy"].lower - 0.03
    assert not serious(shuffled(frame))
    serials = shuffled(frame.with_columns(sold=45_000 + np.arange(1000) // 4))
    assert ("sold",) in [finding.columns for finding in serious(serials).values()]
    dated = shuffled(frame.with_columns(sold=np.arange(1000).astype("M8[D]")))
    assert serious(dated)["order"].columns == ("sold",)
    assert not serious(dated, time="sold")


def test_a_sorted_column_hides_no_spells(rng):
    frame = labels(rng, 1000, np.repeat(rng.choice([0.02, 0.7], 50), 20))
    for site in (["A", "B"], [2023, 2024]):
        assert "order" in serious(frame.with_columns(site=np.repeat(site, 500)))
    plain = numbers(rng, 1000).with_columns(site=rng.choice(["A", "B", "C"], 1000))
    assert not serious(plain.sort("site", "y"))
    assert not serious(labels(rng, 1000).with_columns(plain["site"]).sort("site", "y", "p"))


def test_stretches_of_a_shuffled_file_hide_nothing(rng):
    who = rng.integers(0, 30, 3000)
    frame = labels(rng, 3000, rng.choice([0.02, 0.6], 30)[who])
    assert "shared_entity" in serious(frame.with_columns(who=who), stretch=10)
    assert "order" in serious(frame.with_columns(day=who.astype("M8[D]")), stretch=125)


def test_two_models_in_one_table_are_not_pooled(rng):
    good = labels(rng, 300, 0.03).with_row_index("case").with_columns(model=pl.lit("new"))
    poor = good.with_columns(
        p=good["y"] ^ pl.Series(rng.random(300) < 0.3).cast(int), model=pl.lit("old")
    )
    assert serious(pl.concat([good, poor])[1:], group="case")["pooled"].columns == ("model",)


def test_sorting_independent_rows_is_harmless(rng):
    frame = numbers(rng, 1000)
    assert not serious(frame.sort("y"))
    assert not serious(frame.sort("p"))
    topics = frame.with_columns(
        topic=np.array(["law", "art", "math"])[np.digitize(frame["y"], [-1, 1])]
    )
    assert not serious(topics.sort("topic"))


def test_stray_cells_in_another_column_are_no_error(rng):
    assert not serious(labels(rng).with_columns(size=pl.Series(["12 kg", *map(str, range(299))])))


def test_nor_is_a_column_of_lists(rng):
    assert not serious(labels(rng).with_columns(tokens=pl.Series([[1, 2]] * 300)))


def test_the_import_is_light():
    code = (
        "import sys, ermlab.checks.registry;"
        "print(sorted({'sklearn', 'scipy.stats', 'numba', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_cumulative_truth_hides_no_related_errors(rng):
    y, noise = np.cumsum(rng.gamma(2, 5, 400)), rng.normal(size=400)
    assert not serious(pl.DataFrame({"y": y, "p": y + y / 100 * noise}))
    assert "order" in serious(
        pl.DataFrame({"y": y, "p": y + np.convolve(noise, np.ones(10), "same")})
    )


@pytest.mark.parametrize("digits", [2, 8])
def test_sorting_by_a_confidence_is_harmless(digits, rng):
    frame = labels(rng, 600)
    confidence = np.where(frame["y"] == frame["p"], 0.8, 0.6) + 0.1 * rng.normal(size=600)
    assert not serious(frame.with_columns(confidence=confidence.round(digits)).sort("confidence"))


def test_a_row_number_explains_no_drift(rng):
    frame = labels(rng, 1000, np.linspace(0, 1, 1000) ** 2)
    assert "order" in serious(frame.with_row_index("k"))
