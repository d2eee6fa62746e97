import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from ermlab.checks.of_predictions import check_predictions
from ermlab.tables.readers import read_table


def serious(frame, **options):
    losses = (frame["y"] - frame["p"]).abs().to_numpy()
    options = {"used": ["y", "p"], "has_groups": False, "has_time": False, "truth": "y"} | options
    findings = check_predictions(read_table(frame), losses, **options)
    json.dumps([finding.to_dict() for finding in findings], allow_nan=False)
    return {finding.kind: finding for finding in findings if finding.is_serious}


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
    assert not serious(pl.concat([frame] * 3), has_groups=True)


def test_copies_that_were_shuffled_or_partial(rng):
    frame = numbers(rng)
    assert "copies" in serious(shuffled(pl.concat([frame] * 2)))
    assert serious(shuffled(pl.concat([frame, frame[:200]])))["copies"].evidence["copies"] == 200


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
    assert ("savePredictions" in found.message) == (name == "rowIndex")


def test_repeated_customers_are_serious_only_if_their_errors_are_related(rng):
    who = rng.integers(0, 100, 900)
    assert not serious(labels(rng, 900).with_columns(customer=who))
    related = labels(rng, 900, rng.choice([0.02, 0.6], 100)[who]).with_columns(customer=who)
    assert serious(related)["shared_entity"].columns == ("customer",)
    assert not serious(related, used=["y", "p", "customer"])


def test_errors_that_come_in_spells(rng):
    frame = labels(rng, 1000, np.repeat(rng.choice([0.02, 0.7], 50), 20))
    assert serious(frame)["order"].evidence["by"] == "position"
    assert not serious(shuffled(frame))
    dated = shuffled(frame.with_columns(sold=np.arange(1000).astype("M8[D]")))
    assert serious(dated)["order"].columns == ("sold",)
    assert not serious(dated, has_time=True)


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
        "import sys, ermlab.checks.of_predictions;"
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
