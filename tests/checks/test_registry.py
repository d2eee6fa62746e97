import numpy as np
import polars as pl
import pytest

from ermlab.checks.acceptance import accept, read_accepted
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.options import naming_flags


@pytest.mark.parametrize("n", [10, 45, 600])
@pytest.mark.parametrize("classes", [False, True])
def test_awkward_but_harmless_columns(n, classes, table, serious, rng):
    frame = table(n, classes=classes).with_columns(
        constant=pl.lit(1),
        empty=pl.lit(None, pl.Float64),
        date=pl.lit(None, pl.Date),
        huge=pl.col("d") * 1e30,
        holes=np.where(rng.random(n) < 0.7, np.nan, 1.5),
        remark=pl.Series(["see above", *[None] * (n - 1)]),
    )
    assert not serious(frame)
    assert not serious(
        frame[: max(n // 2, 10)],
        table(2, classes=classes).join(frame.drop("y", *"abcd")[:1], how="cross"),
    )


@pytest.mark.parametrize("options", [{}, {"folds": 3}, {"holdout": 0.4}])
def test_no_finding_depends_on_the_split(options, table, serious):
    frame = table().with_columns(y=pl.col("y") + 3 * np.sin(np.arange(600) / 15))
    frame = frame.with_columns(net=pl.col("y") * 0.8)
    first = serious(frame, random_state=0)
    assert first
    assert serious(frame, random_state=1, **options) == first


def test_accepting_one_leak_leaves_the_other(table, audited):
    frame = table(classes=True).with_columns(paid=pl.col("y") == "yes", closed=pl.col("y") == "no")
    assert not audited(frame, accept="target_leak:paid")
    result = audited(frame, accept=["target_leak:paid", "target_leak:closed"])
    assert result
    assert [f.columns for f in result.findings if f.accepted] == [("paid", "closed")]


def test_a_result_says_which_checks_ran(table, audited):
    frame = table(200).with_columns(day=np.arange(200))
    assert audited(frame).checks == [
        "unused_weights",
        "copies",
        "shared_entity",
        "target_leak",
        "order",
    ]
    assert "order" not in audited(frame, time="day").checks
    assert "shift" in audited(frame, table(50).with_columns(day=1)).checks


def test_a_kind_accepts_all_its_findings_and_no_others():
    findings = [Finding(kind, "Odd.", ("a", "b"), "serious") for kind in ("shift", "order")]
    assert [f.is_serious for f in accept(findings, ["shift"])] == [False, True]
    *kept, unused = accept(findings, ["shift:a", "shift:c"])
    assert [(f.kind, f.is_serious) for f in kept] == [("shift", True), ("order", True)]
    assert unused.kind == "unused_option"


def test_the_way_out_is_a_flag_on_the_command_line():
    with naming_flags():
        (finding,) = accept([Finding("order", "Odd.", ("sold: at",), "serious")], None)
    assert finding.message.endswith("--accept 'order:sold: at'.")
    assert accept([finding], "order:sold: at")[0].accepted


@pytest.mark.parametrize("entry", ["leak", "ambiguous_missing", "", True])
def test_only_what_may_be_a_false_alarm_can_be_accepted(entry):
    with pytest.raises(InputError, match=r"The kinds are .*'target_leak'"):
        read_accepted(entry)
