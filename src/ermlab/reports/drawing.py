"""The figures of a report, each as its caption and the data URL of its image."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from ermlab.core import text
from ermlab.core.limits import MIN_ROWS_SHOWN
from ermlab.evaluation.calibration_bins import Calibration
from ermlab.evaluation.curves import RECALLS, Curves
from ermlab.evaluation.figures import Figures
from ermlab.evaluation.standings import Standings
from ermlab.plotting.panels import BLUE, GREY, LITERAL
from ermlab.plotting.twins import TWINS, draw_twin
from ermlab.plotting.twins_view import TwinsView
from ermlab.reports import pages
from ermlab.reports.results import Result

_LEAST_ON_LOG_SCALE = 1e-7
_MOST_NAMED_MODELS, _LONGEST_NAME = 60, 36
_NO_PROOF = "The rows are dependent or unevenly weighted, so there is no {}."


def of_model(result: Result) -> Iterator[tuple[str, str]]:
    """Yield where and how the first model errs."""
    for caption, axes in _model_plots(result):
        yield caption + " Rows count by their weights." * result.figures.is_weighted, _url(axes)


def _model_plots(result: Result) -> Iterator[tuple[str, Axes]]:
    figures, delta = result.figures, result.delta
    if (profile := result.profile) is not None:
        axes = _axes(
            "", "error rate" if result.data.classes else "mean absolute error", diagonal=False
        )
        axes.plot(profile.x, profile.error, "o-", color=BLUE, ms=4, lw=1.3, clip_on=False)
        axes.set_xlabel(textwrap.fill(text.printable(profile.input), 32), **LITERAL)
        axes.set_ylim(0, 1.1 * profile.error.max() or 1)
        yield "Where it errs, along the input that says most about the target.", axes
    if figures.curves is not None:
        yield from _curves(figures.curves, figures.positive, delta)
    if figures.calibration is not None:
        yield _calibration(figures.calibration, delta)
    if figures.errors is not None or figures.points is not None:
        yield _errors(figures)


def of_twins(view: TwinsView) -> Iterator[tuple[str, str]]:
    """Yield each twin's predictions over a sample of the training rows."""
    for twin in TWINS:
        axes = Figure(figsize=(4.4, 3.9), layout="constrained").subplots()
        draw_twin(axes, view, twin)
        follows = "the histogram" if twin == "good" else "the histogram's mirror image"
        yield f"The {twin} twin returns the training labels, and elsewhere {follows}.", _url(axes)


def of_pairs(standings: Standings) -> tuple[str, str]:
    """Draw a cell for each pair of models, which says whether one is shown to beat the other."""
    names, k = [model.name for model in standings.models], len(standings.models)
    beats = np.array([np.isin(names, model.beats) for model in standings.models])
    side, is_named = min(2 + 0.16 * k, 7.5), k <= _MOST_NAMED_MODELS
    axes = Figure(figsize=(side + 2.4, side), layout="compressed").subplots()
    shades = ListedColormap(["#f0b98d", "#e4e4e4", BLUE])
    cells = np.ma.masked_where(np.eye(k, dtype=bool), 1.0 * beats - beats.T)
    edges = np.arange(k + 1) + 0.5
    lines: dict[str, Any] = {"ec": "white", "lw": 0.5} if is_named else {"rasterized": True}
    axes.pcolormesh(edges, edges, cells, cmap=shades, vmin=-1, vmax=1, **lines)
    axes.set(aspect="equal", ylim=(k + 0.5, 0.5), xlabel="the other model, by its measured rank")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if is_named:
        short = (n if len(n) <= _LONGEST_NAME else f"…{n[1 - _LONGEST_NAME :]}" for n in names)
        labels = [f"{text.printable(name)}  {rank}" for rank, name in enumerate(short, 1)]
        axes.set_yticks(range(1, k + 1), labels, fontsize=10 if k <= 25 else 7.5, **LITERAL)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    caption = (
        f"{beats.sum():,} of {text.count(k * (k - 1) // 2, 'pair')} decided. Blue: the row's model "
        "is better than the column's. Orange: it is worse. Grey: these items cannot tell."
    )
    return caption, _url(axes)


def _curves(curves: Curves, positive: str | None, delta: float) -> Iterator[tuple[str, Axes]]:
    roc = _axes("false positive rate", "recall", diagonal=True)
    pr = _axes("recall", "precision", diagonal=False)
    fpr, recall, precision = curves.rates(curves.weights)
    roc.plot(fpr, recall, color=BLUE)
    pr.plot(recall, np.append(precision[1], precision[1:]), color=BLUE, drawstyle="steps-pre")
    pr.axhline(precision[-1], color=GREY, lw=1, ls="--")
    for axes in (roc, pr):
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    notes = _NO_PROOF.format("band")
    if curves.has_band:
        shade: dict[str, Any] = {"fill": True, "color": BLUE, "alpha": 0.2, "lw": 0}
        lower, upper = curves.roc_band(delta)
        roc.stairs(upper, RECALLS, baseline=lower, orientation="horizontal", **shade)
        lower, upper = curves.precision_band(delta)
        pr.stairs(upper, RECALLS, baseline=lower, **shade)
        sure = text.confidence(delta)
        notes = f"Each edge of the band holds at all thresholds at once, with probability {sure}."
    if curves.marked is not None:
        fpr, recall, precision = curves.rates(curves.marked)
        roc.plot(fpr, recall, "o", color="black", mec="white", ms=8)
        pr.plot(recall, precision, "o", color="black", mec="white", ms=8)
        notes += " The dot is where the model decides."
    yield f"The ROC curve. Guessing gives the diagonal. {notes}", roc
    of_class = "" if positive is None else f" of the class {text.quoted(positive)}"
    yield f"The precision–recall curve{of_class}. Guessing gives the dashed line. {notes}", pr


def _errors(figures: Figures) -> tuple[str, Axes]:
    axes = _axes("prediction", "prediction minus truth", diagonal=False)
    axes.axhline(0, color=GREY, lw=1, ls="--")
    if figures.points is not None:
        x, y, weights = figures.points
        axes.scatter(x, y, np.minimum(9 * weights / weights.mean(), 200), BLUE, alpha=0.4, lw=0)
        return f"The errors on {text.count(len(x), 'row')}.", axes
    density = figures.errors
    assert density is not None
    most = max(density.counts.max(), 2 * MIN_ROWS_SHOWN)
    step = MIN_ROWS_SHOWN * math.ceil(text.round_step(most / 6 / MIN_ROWS_SHOWN))
    levels = np.arange(0, most + step + 1, step)
    shades = colormaps["Blues"](np.linspace(0.15, 0.95, len(levels) - 1))
    cells = axes.pcolormesh(
        density.x_edges,
        density.y_edges,
        np.ma.masked_equal(density.counts.T, 0),
        cmap=ListedColormap(shades),
        norm=BoundaryNorm(levels, len(shades)),
    )
    axes.figure.colorbar(cells, label="weighted rows" if figures.is_weighted else "rows")
    caption = "The errors, by prediction. The outer cells include all rows beyond them."
    few = f" A cell of fewer than {MIN_ROWS_SHOWN} rows is palest, whatever they weigh."
    return caption + few * figures.is_weighted, axes


def _calibration(calibration: Calibration, delta: float) -> tuple[str, Axes]:
    subject = "the likeliest class" if calibration.is_top_label else "the positive class"
    axes = _axes(f"probability given to {subject}", "how often it is true", diagonal=True)
    rows = [(b.predicted, b.observed, b.lower, b.upper) for b in calibration.bins]
    values, least = np.array(rows, float).T, 0.0
    scale = "of equal width"
    if calibration.is_logarithmic:
        scale, shown = "on a log scale", values[[0, 1, 3]]
        least = max(shown[shown > 0].min(initial=0.1) / 2, _LEAST_ON_LOG_SCALE)
        limits = least / 1.5, min(max(2 * np.nanmax(shown), 30 * least), 1.2)
        axes.set(xscale="log", yscale="log", xlim=limits, ylim=limits)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set(major_locator=LogLocator(numticks=6), minor_locator=NullLocator())
    caption = f"Calibration in bins {scale}. Calibrated probabilities lie on the diagonal."
    is_off_scale = values[1] < least
    x, y, lower, upper = np.maximum(values, least)
    axes.plot(x[~is_off_scale], y[~is_off_scale], "o", color=BLUE)
    if is_off_scale.any():
        axes.plot(x[is_off_scale], y[is_off_scale], "v", color=BLUE, mfc="white", zorder=3)
        caption += " A triangle is a bin with no positive row."
    if np.isnan(lower).any():
        return f"{caption} {_NO_PROOF.format('interval')}", axes
    axes.vlines(x, lower, upper, color=BLUE, lw=1.5)
    sure = f"With probability {text.confidence(delta)}, every bar holds its true rate."
    return f"{caption} {sure}", axes


def _axes(x_label: str, y_label: str, *, diagonal: bool) -> Axes:
    axes = Figure(figsize=(4, 3.1), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    if diagonal:
        axes.plot(
            [_LEAST_ON_LOG_SCALE / 2, 1], [_LEAST_ON_LOG_SCALE / 2, 1], color=GREY, lw=1, ls="--"
        )
    return axes


def _url(axes: Axes) -> str:
    return pages.data_url(pages.as_svg(cast(Figure, axes.figure)))
