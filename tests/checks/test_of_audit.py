import numpy as np
import polars as pl
import pytest

from ermlab.checks.acceptance import accept, read_accepted
from ermlab.checks.of_audit import check_trial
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


def test_a_seed_repeats_the_findings(table, trial_of):
    train, test = table(), table().with_columns(d=pl.col("d") + 1)
    first, second = (check_trial(trial_of(train, test, seed=5)) for _ in range(2))
    assert first
    assert first == second


def test_accepting_one_leak_leaves_the_other(table, trial_of):
    frame = table().with_columns(net=pl.col("y") * 0.8, gross=pl.col("y") * 1.2)
    findings = {f.columns: f for f in accept(check_trial(trial_of(frame)), "target_leak:net")}
    assert findings["gross",].is_serious
    assert findings["gross",].message.endswith('pass accept="target_leak:gross".')
    assert not findings["net",].is_serious
    assert findings["net",].to_dict()["accepted"]
    assert findings["net",].message.startswith('Accepted with accept="target_leak:net"')
    assert findings["net",].message.endswith('pass drop="net".')


def test_a_kind_accepts_all_its_findings_and_no_others():
    findings = [Finding(kind, "Odd.", ("a", "b"), "serious") for kind in ("shift", "order")]
    assert [f.is_serious for f in accept(findings, ["shift"])] == [False, True]
    *kept, unused = accept(findings, ["shift:a"])
    assert [(f.kind, f.is_serious) for f in kept] == [("shift", True), ("order", True)]
    assert unused.kind == "unused_option"


def test_the_way_out_is_a_flag_on_the_command_line():
    with naming_flags():
        (finding,) = accept([Finding("order", "Odd.", ("sold: at",), "serious")], None)
    assert finding.message.endswith("--accept 'order:sold: at'.")
    assert accept([finding], "order:sold: at")[0].accepted


@pytest.mark.parametrize("entry", ["leak", "ambiguous_missing", "", True])
def test_only_what_may_be_a_false_alarm_can_be_accepted(entry):
    with pytest.raises(InputError, match="The kinds are 'target_leak'"):
        read_accepted(entry)
