import numpy as np
import pandas as pd
import polars as pl
import pytest


@pytest.fixture
def visits(table, rng):
    """Return 12 visits of each of 50 people, whose traits betray their effect on the target."""
    who = rng.permutation(600) % 50
    height, weight, age, effect = rng.normal(size=(4, 50))[:, who]
    frame = table().with_columns(
        height=height, weight=weight, age=age, who=rng.permutation(9000)[who]
    )
    return frame.with_columns(y=frame["y"] + 3 * effect)


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("drop", [[], ["who"]])
def test_people_on_both_sides(as_text, drop, visits, serious):
    frame = visits.with_columns(who="P" + pl.col("who").cast(str)) if as_text else visits
    found = serious(frame, drop=drop)["shared_entity"]
    assert found.columns == ("who",)
    assert found.evidence["entities"] == 50
    assert found.evidence["error_split_by_entity"] > 1.2 * found.evidence["error"]
    assert 'group="who"' in found.message


@pytest.mark.parametrize("name", ["who", None])
def test_people_in_the_index(name, visits, audited, serious):
    frame = pd.DataFrame(visits.to_dict(as_series=False)).set_index("who").rename_axis(name)
    (column,) = serious(frame)["shared_entity"].columns
    assert column not in audited(frame).data.features
    assert column == (name or "index")
    result = audited(frame, group=column)
    assert result
    assert column not in result.data.features


def test_people_in_both_tables(visits, serious):
    assert serious(visits[:450], visits[450:])["shared_entity"].columns == ("who",)


def test_a_split_by_group_or_by_time_settles_it(visits, serious):
    assert not serious(visits, group="who")
    assert not serious(visits.with_row_index("day"), time="day")


def test_a_finer_group_does_not(visits, serious):
    assert "shared_entity" in serious(visits.with_row_index("visit"), group="visit")


def test_heaped_amounts_name_nobody(table, serious, rng):
    amount = (rng.random(2000) < 0.25) * rng.integers(1, 60, 2000) * 50
    assert not serious(table(2000).with_columns(amount=amount, y=pl.col("y") + 2 * (amount > 0)))


def test_a_patient_who_predicts_the_class_is_no_leak(table, serious, rng):
    who = rng.permutation(600) % 40
    frame = table().with_columns(patient=np.char.add("P", who.astype(str)), y=who % 2 == 0)
    assert list(serious(frame)) == ["shared_entity"]


def test_an_id_without_effect_is_harmless(table, found, rng):
    assert not found(table().with_columns(user_id=rng.integers(0, 99, 600)))


def test_the_noise_of_a_small_table_is_not_serious(table, serious):
    frames = (table(50).with_columns(user_id=np.arange(50) % 9) for _ in range(6))
    assert not any(map(serious, frames))


def test_ages_and_categories_are_no_entities(table, serious, rng):
    shares = 1 / np.arange(1, 27)
    frame, age, city = (
        table(),
        rng.integers(18, 90, 600),
        rng.choice(26, 600, p=shares / sum(shares)),
    )
    y = frame["y"] + age / 10 + 2 * rng.normal(size=26)[city]
    assert not serious(
        frame.with_columns(age=age, city=np.array([*"ABCDEFGHIJKLMNOPQRSTUVWXYZ"])[city], y=y)
    )


def test_a_discrete_input_with_unordered_effects_is_a_note(table, found, rng):
    kind = rng.integers(0, 25, 600)
    frame = table().with_columns(kind=kind, y=pl.col("y") + 3 * rng.normal(size=25)[kind])
    assert not found(frame)["shared_entity"].is_serious


def test_a_panel_whose_ids_are_in_order_of_size(serious, rng):
    firm = np.arange(240) // 20
    size = np.exp(firm / 3 + 0.2 * rng.normal(size=240))
    frame = pl.DataFrame({"firm": firm, "size": size, "y": firm**2 + rng.normal(size=240)})
    assert serious(frame)["shared_entity"].columns == ("firm",)


def test_two_tables_may_each_number_their_rows(table, found):
    assert not found(table().with_row_index("id"), table(200).with_row_index("id"))
