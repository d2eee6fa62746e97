"""The options of sign-offs, rankings and audits. The command line imports this: keep it light."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from ermlab.core.declaring import Flag
from ermlab.core.files import home_expanded
from ermlab.tables.options import ReadOptions

HELD_OUT_SHARE = 0.2
PICKLE_SUFFIXES = ".joblib", ".pkl", ".pickle"
MODEL_SUFFIXES = frozenset({*PICKLE_SUFFIXES, ".onnx", ".safetensors"})

Name = str | int | None  # Of a column, or its position from 1 in a file without a header.
Names = str | int | Sequence[str] | None
Range = tuple[float, float]
_PAIR, _REPEATED = tuple[float, float], list[str]


@dataclass(frozen=True, kw_only=True)
class CommonOptions(ReadOptions):
    """Which rows to test, how they were sampled, and how to measure."""

    data: Annotated[
        Any, Flag("TABLE", "A data frame, or a file such as CSV, a workbook or Parquet.", None)
    ] = field(kw_only=False)
    join: Annotated[
        Any, Flag("TABLE", "A second table, such as the predictions for these truths.", Path)
    ] = None
    on: Annotated[
        Names,
        Flag("COL", "The key that pairs their rows, or LEFT=RIGHT if its names differ.", _REPEATED),
    ] = None
    approximate: Annotated[
        bool,
        Flag(
            "",
            "Let requirements rest on approximate intervals. A metric whose proved bound is wide, "
            "like AUC or an error with a range, then gets a narrow one too.",
            bool,
        ),
    ] = False
    accept: Annotated[
        str | Sequence[str],
        Flag(
            "KIND[:COL]", "Serious findings that are false alarms. They stay, as notes.", _REPEATED
        ),
    ] = ()
    threshold: Annotated[
        float | Mapping[Any, float] | None,
        Flag(
            "[NAME=]T",
            "A score of this or more predicts the positive class. Give one for all models, or one "
            "for each by its name.",
            _REPEATED,
        ),
    ] = None
    positive: Annotated[
        Any,
        Flag("LABEL", "The positive class. The labels 0 and 1, -1 and 1, or booleans need none."),
    ] = None
    y_range: Annotated[
        Range | None,
        Flag(
            "LOW HIGH",
            "A range that holds every possible label, known beforehand. Predictions are clipped "
            "to it, and bounds on errors are proved.",
            _PAIR,
        ),
    ] = None
    cap: Annotated[float | None, Flag("C", "Count a row's loss as at most this.", float)] = None
    tolerance: Annotated[
        float | None, Flag("T", "For the loss tolerance: the largest harmless error.", float)
    ] = None
    cost: Annotated[
        Any,
        Flag(
            "TRUE:SAID=C",
            "For the metric cost: what it costs to predict one class where another is true.",
            _REPEATED,
        ),
    ] = None
    group: Annotated[
        Name,
        Flag(
            "COL",
            "The patient, customer or the like of each row: the independent unit. In a backtest, "
            "the series.",
        ),
    ] = None
    stretch: Annotated[
        int | None,
        Flag(
            "N",
            "Count each N successive rows as one group, if neighbours in the file are related.",
            int,
        ),
    ] = None
    average: Annotated[str, Flag("UNIT", "What counts the same in a metric: rows, or groups.")] = (
        "rows"
    )
    weight: Annotated[
        Name, Flag("COL", "Sample weights: how many cases each row stands for, in every metric.")
    ] = None
    max_weight: Annotated[
        float | None,
        Flag(
            "N",
            "The most that a row or group can weigh, or a group's most rows. It proves bounds.",
            float,
        ),
    ] = None
    prevalence: Annotated[
        float | None,
        Flag(
            "P",
            "The true share of the positive class, for rows that were sampled by class. Every "
            "metric is then the one at that share.",
            float,
        ),
    ] = None
    delta: Annotated[float, Flag("P", "The probability that a bound is wrong.", float)] = 0.05
    random_state: Annotated[
        Any, Flag("N", "The seed. By default it comes from the table's values.", int)
    ] = None
    title: Annotated[str | None, Flag("TEXT", "The title of the page.")] = None
    author: Annotated[str | None, Flag("NAME", "Who prepared it.")] = None


@dataclass(frozen=True, kw_only=True)
class SharedOptions(CommonOptions):
    """What a sign-off and an audit bound and require."""

    metrics: Annotated[
        Any,
        Flag(
            "NAME",
            "What to bound, such as accuracy, recall, auc, average_precision, ece, rmse or q90. "
            "Or any function f(y_true, y_pred, sample_weight=), also as MODULE:NAME.",
            _REPEATED,
        ),
    ] = None
    require: Annotated[
        str | Sequence[str],
        Flag(
            "LIMIT",
            'Limits to meet on all rows and in every segment, such as "recall>=0.8". Also '
            '"overall recall>=0.8", "recall_gap<=0.1" or "selection_rate_ratio>=0.8" between '
            'segments, and "rmse_diff<=0" beside the incumbent.',
            _REPEATED,
        ),
    ] = ()
    by: Annotated[
        Names,
        Flag(
            "COL",
            "Also bound each segment that this column names, and the gaps between them. Many "
            "different numbers are binned.",
            _REPEATED,
        ),
    ] = None
    min_rows: Annotated[
        int | None,
        Flag("N", "Show segments with fewer rows, but apply no requirement to them.", int),
    ] = None
    time: Annotated[
        Name,
        Flag(
            "COL",
            "Dates or numbers that put the rows in order. Bounds then describe the past, and "
            "requirements have alarms. An audit becomes a backtest.",
        ),
    ] = None
    slices: Annotated[
        bool, Flag("", "Search the other columns for slices where the model is weak.", bool)
    ] = True
    history: Annotated[
        str | os.PathLike[str] | None,
        Flag(
            "FILE",
            "Log the run here. The models that one test set judges then share delta, so that "
            "trying many does not make a pass likelier.",
            Path,
        ),
    ] = None
    include_rows: Annotated[
        bool,
        Flag(
            "",
            "Let the outputs hold single rows and rare categories: the page draws points, and an "
            "audit saves the twins' networks.",
            bool,
        ),
    ] = False


@dataclass(frozen=True, kw_only=True)
class ColumnOptions(CommonOptions):
    """Where a table holds its truths and predictions, or its scores."""

    truth: Annotated[Name, Flag("COL", "The column of true values.")] = None
    prediction: Annotated[
        Names,
        Flag(
            "COL",
            "The column of predictions, those of candidates that share delta, or the two "
            "ends of an interval.",
            _REPEATED,
        ),
    ] = None
    score: Annotated[
        Names, Flag("COL", "Or, with no truth, a score for each item. Higher is better.", _REPEATED)
    ] = None
    score_range: Annotated[
        Range | None,
        Flag(
            "LOW HIGH", "The worst and best possible score. Booleans and grades need none.", _PAIR
        ),
    ] = None
    where: Annotated[
        str | Sequence[str],
        Flag("COL=VALUE", "Test only the rows with this value, such as one grader's.", _REPEATED),
    ] = ()


@dataclass(frozen=True, kw_only=True)
class SignOffOptions(ColumnOptions, SharedOptions):
    """The options of `sign_off`, which is ``ermlab certify``."""

    probabilities: Annotated[
        Sequence[str] | None,
        Flag("COL,COL", "Or one model's columns of probabilities, named by class.", _REPEATED),
    ] = None
    against: Annotated[Name, Flag("COL", "The incumbent's predictions or scores.")] = None
    human: Annotated[
        Name,
        Flag(
            "COL",
            "People's scores on a random part of the rows, beside a judge's. The score is then the "
            "one that people would give.",
        ),
    ] = None
    loss: Annotated[
        Any,
        Flag(
            "NAME", "A first metric: squared, absolute, tolerance, zero_one, brier, log or hinge."
        ),
    ] = None
    max_risk: Annotated[
        float | None, Flag("RISK", "Require that loss to be at most this.", float)
    ] = None
    method: Annotated[
        str, Flag("NAME", "The bound on a mean: gaffke, binomial, betting, kl and others.")
    ] = "auto"


@dataclass(frozen=True, kw_only=True)
class RankOptions(ColumnOptions):
    """The options of `rank`."""

    model: Annotated[Name, Flag("COL", "In a long table, the column that names the model.")] = None
    item: Annotated[
        Names,
        Flag("COL", "What names the item, in a long table or in a file for each model.", _REPEATED),
    ] = None
    metric: Annotated[Any, Flag("NAME", "With a truth: what to rank by, such as auc.")] = None


@dataclass(frozen=True, kw_only=True)
class AuditOptions(SharedOptions):
    """The options of `audit`."""

    target: Annotated[
        str | int,
        Flag("COL", "The column to predict: its name or, without a header, its position from 1."),
    ]
    model: Annotated[
        Any,
        Flag(
            "MODULE:NAME|FILE",
            "Your model, or its file. A fitted one needs a test table, and loading a .joblib file "
            "runs its code. By default, the best of ermlab's own.",
        ),
    ] = None
    test: Annotated[
        Any, Flag("TABLE", "The held-out rows. By default, a random share of the table.", Path)
    ] = None
    against: Annotated[
        Any, Flag("COL|MODEL", "The incumbent: a column of its predictions, or a model.")
    ] = None
    holdout: Annotated[float, Flag("SHARE", "The share of rows to hold out.", float)] = (
        HELD_OUT_SHARE
    )
    folds: Annotated[
        int | None,
        Flag(
            "K",
            "Test on every row, by K-fold cross-validation. Intervals are then approximate, and "
            "about the mean over the K models.",
            int,
        ),
    ] = None
    rivals: Annotated[bool, Flag("", "Compare with ermlab's reference models.", bool)] = True
    twins: Annotated[
        bool, Flag("", "Build the twins, which show why a training error proves nothing.", bool)
    ] = True
    inputs: Annotated[
        str | None,
        Flag(
            "FORM",
            "What your model gets: the table's own columns as a frame or as numbers, or ermlab's "
            "encoding as a matrix.",
        ),
    ] = None
    task: Annotated[
        str | None, Flag("KIND", "regression or classification. By default, as the target looks.")
    ] = None
    features: Annotated[Names, Flag("COL", "The only columns to use.", _REPEATED)] = None
    drop: Annotated[Names, Flag("COL", "Columns to leave out.", _REPEATED)] = None
    domain: Annotated[
        Range | None,
        Flag("LOW HIGH", "A range of all features, which adds bounds from training rows.", _PAIR),
    ] = None
    range: Annotated[
        Mapping[str, Range] | None,
        Flag("COL=LOW:HIGH", "The same for single features, by their names.", _REPEATED),
    ] = None
    progress: Annotated[
        bool, Flag("", "Show the current step on standard error, if that is a terminal.", None)
    ] = False


def input_files(options: Mapping[str, Any]) -> tuple[Path, ...]:
    """Return the files that these options, of a function or of a command, have a run read."""
    names = "data", "table", "join", "test", "model", "against", "history", "config"
    given = (v if isinstance(v, list | tuple) else [v] for v in map(options.get, names))
    paths = (one for some in given for one in some if isinstance(one, str | os.PathLike))
    return tuple(home_expanded(path).absolute() for path in paths)
