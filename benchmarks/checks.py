"""The checks of the test: planted flaws found, false alarms on clean samples, time and memory."""

import argparse
import json
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from flaws import Case, all_flaws, clean_samples, has_classes, shuffled
from harness import best_times, peak_bytes, print_setup, print_table
from joblib import Parallel, delayed
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from ermlab.checks.of_audit import check_trial
from ermlab.checks.trial import Trial, losses_on
from ermlab.tables.dataset import Dataset, Roles, read_dataset
from ermlab.tables.new_rows import read_test_set
from ermlab.tables.readers import read_table
from ermlab.tables.schema import learn_schema

TABLES = {
    "development": "abalone airfoil banana concrete diamonds energy phoneme wine_quality_red yacht",
    "held-out": "banknote california_housing kin8nm magic_gamma mcycle power_plant breast_cancer "
    "diabetes digits",
}
WITH_CLASSES = "banana", "phoneme", "banknote", "magic_gamma", "breast_cancer", "digits"


@dataclass(frozen=True)
class Outcome:
    """The serious kinds in one case. `ratio` is its apparent mean loss over its honest one."""

    table: str
    kind: str
    description: str
    ratio: float
    found: list[str]


def load(folder: Path, name: str) -> pl.DataFrame:
    if loader := getattr(datasets, f"load_{name}", None):
        X, y = loader(return_X_y=True)
        table = pl.DataFrame(X).with_columns(target=y)
    else:
        table = pl.read_csv(folder / f"{name}.csv", infer_schema_length=None)
    table = table.rename({"y": "width"}, strict=False)
    table = table.rename({table.columns[-1]: "y"}).cast({pl.Int64: pl.Float64})
    if name in WITH_CLASSES:
        return table.with_columns(y="class " + pl.col("y").cast(pl.String))
    return table


def fitted_forest(train: Dataset):
    """Return a function that predicts a dataset."""
    forest = RandomForestRegressor if train.task.is_regression else RandomForestClassifier
    encode = learn_schema(train).encoder.encode
    model = forest(30, random_state=0).fit(encode(train.features), train.y)
    return lambda rows: model.predict(encode(rows.features))


def build_trial(case: Case, seed: int, fit=fitted_forest) -> tuple[Trial, float]:
    """Return the trial of a case, and the model's mean loss on its fresh rows."""
    task = "classification" if has_classes(case.data) else "regression"
    train = read_dataset(read_table(case.data), Roles("y", task), least_rows=10)
    if case.test is None:
        is_held_out = np.random.default_rng(seed).permutation(len(train)) < len(train) // 5
        train, test = (train.take(np.flatnonzero(side)) for side in (~is_held_out, is_held_out))
    schema, predict = learn_schema(train), fit(train)
    if case.test is not None:
        test = read_test_set(read_table(case.test), train, schema, least_rows=2)
    trial = Trial(
        train=train,
        test=test,
        schema=schema,
        X=schema.encoder.encode(train.features),
        X_test=schema.encoder.encode(test.features),
        predicted=predict(test),
        refit=lambda fitted, scored: fit(fitted)(scored),
        has_test_table=case.test is not None,
        seed=seed,
    )
    if case.fresh is None:
        return trial, np.nan
    fresh = read_test_set(read_table(case.fresh), train, schema, least_rows=2)
    return trial, losses_on(fresh, predict(fresh)).mean()


def cases(table: pl.DataFrame, rng: np.random.Generator) -> Iterator[tuple[str, str, Case]]:
    for description, case in clean_samples(table, rng):
        yield "clean", description, case
    table = shuffled(table, rng)
    for kind, description, plant in all_flaws():
        yield kind, description, plant(table, rng)


def outcomes(folder: Path, name: str, seed: int, export: Path | None) -> Iterator[Outcome]:
    """Yield the outcome of each clean sample, and of each flaw that halves the apparent error."""
    rng, without_leak = np.random.default_rng([seed, zlib.crc32(name.encode())]), None
    for kind, description, case in cases(load(folder, name), rng):
        trial, honest = build_trial(case, seed)
        if kind == "target_leak":
            without_leak = without_leak or build_trial(Case(case.data.drop("extra")), seed)[0]
            honest = without_leak.losses.mean()
        ratio = trial.losses.mean() / honest if honest else np.nan
        if kind == "clean" or ratio <= 0.5:
            if export is not None:
                save_split(case, trial, export)
            found = [finding.kind for finding in check_trial(trial) if finding.is_serious]
            yield Outcome(name, kind, description, ratio, found)


def save_split(case: Case, trial: Trial, folder: Path) -> None:
    train = case.data[trial.train.origin.positions]
    test = case.data[trial.test.origin.positions] if case.test is None else case.test
    number = len(list(folder.iterdir())) // 2
    train.write_csv(folder / f"{number}-train.csv")
    test.write_csv(folder / f"{number}-test.csv")


def share(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)} ({np.mean(hits):.0%})" if hits else "none"


def summary(ours: list[Outcome], peer: list[Outcome]) -> Iterator[dict[str, object]]:
    kinds = dict.fromkeys(kind for kind, _, _ in all_flaws())
    groups = {kind: lambda o, kind=kind: o.kind == kind for kind in kinds}
    groups["all flaws"] = lambda o: o.kind != "clean"
    for text in dict.fromkeys(o.description for o in ours if o.kind == "clean"):
        groups[f"clean, {text}"] = lambda o, text=text: o.description == text
    groups["all clean"] = lambda o: o.kind == "clean"
    for label, belongs in groups.items():
        chosen = list(filter(belongs, ours))
        row = {
            "cases": label,
            "with a serious finding": share([bool(o.found) for o in chosen]),
            "of the planted kind": share([o.kind in o.found for o in chosen if o.kind != "clean"]),
        }
        if peer:
            row["deepchecks"] = share([bool(o.found) for o in filter(belongs, peer)])
        yield row


def detection(folder: Path, part: str, seeds: list[int], peer_python: str | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        export = Path(scratch) if peer_python else None
        runs = [(name, seed) for name in TABLES[part].split() for seed in seeds]
        listed = delayed(lambda name, seed: list(outcomes(folder, name, seed, export)))
        parallel = Parallel(1 if export else -1)  # Exported splits are numbered in turn.
        ours, peer = [o for found in parallel(listed(*run) for run in runs) for o in found], []
        if peer_python:
            script = Path(__file__).with_name("checks_peer.py")
            answers = subprocess.check_output([peer_python, script, scratch], text=True)
            found = json.loads(answers.splitlines()[-1])
            peer = [replace(o, found=failed) for o, failed in zip(ours, found, strict=True)]
    print_table(f"On the {part} tables", summary(ours, peer))
    wrong = (vars(o) for o in ours if bool(o.found) == (o.kind == "clean"))
    print_table("Misses and false alarms", (o | {"ratio": f"{o['ratio']:.2f}"} for o in wrong))


def cost(n: int) -> dict[str, object]:
    """Time the checks on 20 columns, of which one is text and one holds whole numbers."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 18))
    table = pl.DataFrame(X).with_columns(
        region=np.char.add("region ", rng.integers(0, 3, n).astype(str)),
        age=rng.integers(18, 90, n),
        y=2 * X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n),
    )
    trial, _ = build_trial(Case(table), 0, lambda _: lambda rows: rows.features["column_0"].values)

    def run() -> object:
        return check_trial(replace(trial))  # A copy has no cached columns.

    seconds = best_times({"checks": run})["checks"]
    return {"rows": f"{n:,}", "seconds": f"{seconds:.2f}", "MiB": peak_bytes(run) // 2**20}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="without it, only the cost is measured")
    parser.add_argument("--only", choices=[*TABLES, "cost"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--peer", metavar="PYTHON", help="an interpreter that has deepchecks")
    arguments = parser.parse_args()
    print_setup("scikit-learn")
    for part in TABLES:
        if arguments.data and arguments.only in (None, part):
            detection(arguments.data, part, arguments.seeds, arguments.peer)
    if arguments.only in (None, "cost"):
        print_table("The checks' own time and memory", map(cost, (10_000, 1_000_000)))
