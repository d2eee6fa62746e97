"""Rankings and corrected judges: how often they are wrong, how wide they are, and their time.

`validity` simulates leaderboards with known ranks. A model's true ranks run from 1 + the number of
better models to k − the number of worse ones, and an interval must hold them all. `humaneval`
and `judges` take real tables from the folder. `time` and `million` are for an idle machine.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_setup, print_table
from scipy import stats

import ermlab
from ermlab.evaluation.held_out import HeldOut
from ermlab.evaluation.predictions import Predictions
from ermlab.evaluation.standings import rank_models
from ermlab.metrics.named_arrays import NamedArray
from ermlab.metrics.protocol import BoundOptions
from ermlab.metrics.scores import MeanScore

DELTA = 0.05
SKILLS = {
    "2 models, tied": [0, 0],
    "8 models, all tied": [0] * 8,
    "8 models, one barely ahead": [0.01] + [0] * 7,
    "8 models, in tied pairs": [0.6, 0.6, 0.4, 0.4, 0.2, 0.2, 0, 0],
    "8 models, evenly spread": np.linspace(0.7, 0, 8).tolist(),
}
BY_HAND = """
import sys, pandas, sklearn.metrics
table = pandas.read_csv(sys.argv[1])
print(sklearn.metrics.roc_auc_score(table["y"], table["score"]))
"""


def scores_of(skills, n: int, kind: str, rng: np.random.Generator) -> np.ndarray:
    """Return scores in [0, 1] on items of mixed difficulty. Their true means rise with skill."""
    ability = np.array(skills) + rng.normal(size=(n, 1)) + rng.normal(size=(n, len(skills)))
    return {"pass or fail": 1.0 * (ability > 0), "skewed": stats.norm.cdf(ability - 1) ** 3}[kind]


def validity(runs: int) -> Iterator[dict[str, object]]:
    rng, metric = np.random.default_rng(0), MeanScore(score_range=(0, 1))
    for name, skills in SKILLS.items():
        skills = np.array(skills)
        first, last = 1 + (skills > skills[:, None]).sum(1), (skills >= skills[:, None]).sum(1)
        for kind, n in [("pass or fail", 1000), ("skewed", 300)]:
            held_out = HeldOut(truth=NamedArray("", np.zeros(n)), has_truth=False)
            misses = []
            for _ in range(runs):
                columns = scores_of(skills, n, kind, rng).T
                models = [Predictions(str(j), own) for j, own in enumerate(columns)]
                found = rank_models(held_out, models, metric, BoundOptions(DELTA)).models
                found.sort(key=lambda model: int(model.name))
                is_out = np.array([not model.may_be_best for model in found])
                low, high = np.array([(m.best_rank, m.worst_rank) for m in found]).T
                is_wrong = ((first < low) | (last > high)).any()
                misses.append(
                    [is_out[0], is_wrong, is_out[0] or is_wrong, is_out[first == 1].any()]
                )
            names = "the best is out", "a rank is out", "either", "any of the tied best is out"
            shares = (f"{share:.1%}" for share in np.mean(misses, axis=0))
            yield {
                "truth": name,
                "scores": kind,
                "items": n,
                **dict(zip(names, shares, strict=True)),
            }


def humaneval(folder: Path) -> Iterator[dict[str, object]]:
    long = pd.read_csv(folder / "humaneval_plus.csv")
    ours = ermlab.rank(long, score="pass1", model="model", item="example_id", score_range=(0, 1))
    wide = long.pivot(index="example_id", columns="model", values="pass1")
    (n, k), rng = wide.shape, np.random.default_rng(0)
    means = rng.multinomial(n, np.full(n, 1 / n), 100_000) @ wide.to_numpy(float)
    p_values = np.array([(means <= means[:, [j]]).mean(axis=0).min() for j in range(k)])
    theirs = set(wide.columns[p_values > DELTA / (k - 1)])
    yield {"method": "ermlab", "may be best": f"{len(ours.best)} of {k}"}
    same = f"{len(theirs)} of {k}, {len(theirs & set(ours.best))} of them among ermlab's"
    yield {"method": "paired percentile bootstrap at δ/(k − 1)", "may be best": same}


def judges(folder: Path, runs: int) -> Iterator[dict[str, object]]:
    """Draw as many rows as the table has, with replacement, and keep people's labels on 300."""
    table, rng = pd.read_csv(folder / "relevance_judges.csv"), np.random.default_rng(0)
    truth, how = table["human"].mean(), {"score_range": (0, 1), "delta": 0.025}
    for judge in ("judge_close", "judge_lenient"):
        found = {"labels alone": [], "human=": [], "human=, approximate": []}
        for _ in range(runs):
            people, scores = (
                table[["human", judge]].to_numpy(float)[rng.integers(len(table), size=len(table))].T
            )
            found["labels alone"].append(ermlab.certify_scores(people[:300], **how))
            people[300:] = np.nan
            for name, approximate in [("human=", False), ("human=, approximate", True)]:
                own = ermlab.certify_scores(scores, human=people, approximate=approximate, **how)
                found[name].append(own)
        for name, certificates in found.items():
            lower, upper = np.array([(c.lower, c.upper) for c in certificates]).T
            yield {
                "judge": judge,
                "interval": name,
                "too high": f"{(lower > truth).mean():.1%}",
                "too low": f"{(upper < truth).mean():.1%}",
                "mean width": f"{(upper - lower).mean():.4f}",
            }


def t_tests(path: Path) -> str:
    wide = pd.read_csv(path).pivot(index="item", columns="model", values="score")
    for a, b in combinations(wide.to_numpy(float).T.copy(), 2):
        stats.ttest_rel(a, b)
    return wide.mean().idxmax()


def ranking_time(folder: Path) -> Iterator[dict[str, object]]:
    rng, (n, k), path = np.random.default_rng(0), (10_000, 100), folder / "long.csv"
    for kind, score_range in [("pass or fail", (0, 1)), ("skewed", (0, 1)), ("skewed", None)]:
        scores = scores_of(rng.normal(0, 0.3, k), n, kind, rng).round(4)
        models, items = [f"model {j}" for j in range(k)], [f"q{i}" for i in range(n)]
        long = {"model": np.repeat(models, n), "item": items * k, "score": scores.T.ravel()}
        pd.DataFrame(long).to_csv(path, index=False)
        columns = {"score": "score", "model": "model", "item": "item", "score_range": score_range}
        ermlab.rank(pd.DataFrame(long)[: 2 * n], **columns)  # This loads the modules.
        start, leader = time.perf_counter(), t_tests(path)
        middle, ranking = time.perf_counter(), ermlab.rank(path, **columns)
        ours, theirs = time.perf_counter() - middle, middle - start
        yield {
            "scores": kind + ", no range" * (score_range is None),
            "ermlab, s": f"{ours:.1f}",
            "pandas and t-tests, s": f"{theirs:.1f}",
            "ratio": f"{ours / theirs:.1f}",
            "same leader": ranking.best[0] == leader,
        }


def million(folder: Path) -> Iterator[dict[str, object]]:
    """Time whole processes, by the best of three."""
    rng, path = np.random.default_rng(0), folder / "million.csv"
    y = rng.integers(2, size=10**6)
    score = stats.norm.cdf(y + rng.normal(size=len(y))).round(6)
    for extra in ({}, {"id": np.arange(len(y)), "region": rng.choice(list("ABCDE"), len(y))}):
        pd.DataFrame({**extra, "y": y, "score": score}).to_csv(path, index=False)
        flags = "--truth y --prediction score --metric auc --json"
        ours = [sys.executable, "-m", "ermlab", "certify", str(path), *flags.split()]
        seconds, printed = [[], []], ["", ""]
        for j, command in list(enumerate([ours, [sys.executable, "-c", BY_HAND, str(path)]])) * 3:
            start, printed[j] = time.perf_counter(), subprocess.check_output(command, text=True)
            seconds[j].append(time.perf_counter() - start)
        a, b = map(min, seconds)
        auc = json.loads(printed[0])["metrics"]["auc"]["empirical"]
        yield {
            "columns": 2 + len(extra),
            "ermlab, s": f"{a:.2f}",
            "pandas and scikit-learn, s": f"{b:.2f}",
            "ratio": f"{a / b:.2f}",
            "difference in AUC": f"{abs(auc - float(printed[1])):.0e}",
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="+", choices=["validity", "humaneval", "judges", "time", "million"]
    )
    parser.add_argument("--data", type=Path, help="the folder of other systems' predictions")
    parser.add_argument("--runs", type=int, default=1000)
    arguments = parser.parse_args()
    print_setup("pandas", "scipy", "scikit-learn")
    with tempfile.TemporaryDirectory() as scratch:
        parts = {
            "validity": ("Wrong rankings", validity(arguments.runs)),
            "humaneval": ("HumanEval+", humaneval(arguments.data)),
            "judges": ("300 labels beside a judge", judges(arguments.data, arguments.runs)),
            "time": ("100 models on 10,000 items", ranking_time(Path(scratch))),
            "million": ("An AUC from a million rows", million(Path(scratch))),
        }
        for part in arguments.parts:
            print_table(*parts[part])
