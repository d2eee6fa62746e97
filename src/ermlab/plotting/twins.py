"""Plot two models that fit the training rows equally well and behave oppositely elsewhere."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ermlab.core.arrays import Floats
from ermlab.core.errors import InputError
from ermlab.core.frames import column_names
from ermlab.core.text import printable
from ermlab.plotting.panels import GREY, LITERAL, TWIN_COLOURS
from ermlab.plotting.twins_map import TwinsMap, draw_map, map_twins
from ermlab.plotting.twins_view import TwinsView, as_twin, local_means, view_twins

Twin = Literal["good", "bad"]

TWINS: tuple[Twin, Twin] = ("good", "bad")
_LONGEST_LABEL = 50
_MAX_NAMED_CLASSES = 20
_NEARLY_ALL = 0.9


class _NotGiven(int):
    """The default feature, told apart from a 0 that the caller passes."""


_DEFAULT_FEATURE = _NotGiven(0)


def plot_twins(
    good: Any,
    bad: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    feature: int | str | Sequence[int | str] = _DEFAULT_FEATURE,
    X_new: ArrayLike | None = None,
    axes: Sequence[Axes] | None = None,
) -> Figure:
    """Draw two fitted models or networks over their training data, and return the figure.

    With one feature, each panel shows the function and its spikes. With more, it shows
    predictions against one feature. A classifier is drawn as the probability of its last class.
    Given two features, each panel is a map of the predicted number or class. At most 250 rows are
    shown.

    Parameters
    ----------
    good, bad : fitted estimators, networks or PyTorch modules
        A module is a classifier if it has several outputs, or one output and the labels 0 and 1.
    X : array-like of shape (rows, features)
    y : array-like of shape (rows,)
    feature : int or str, or a pair of them
        The position or the name of the column on the horizontal axis. By default it is the first,
        unless another says far more about `y`. A pair, such as ``(0, 1)``, gives the axes of a map,
        on which any other features stay at their medians.
    X_new : array-like with the columns of `X`, optional
        The new inputs to show against one of several features. By default they lie just beside the
        training inputs, which flatters a model that overfits, so pass held-out rows if you can.
    axes : two Matplotlib axes, optional
        Where to draw. The default is a new pyplot figure.
    """
    good, bad = (as_twin(model, X, y) for model in (good, bad))
    view: TwinsView | TwinsMap
    if isinstance(feature, str) or not np.iterable(feature) or _names_a_column(feature, X):
        one: Any = None if feature is _DEFAULT_FEATURE else feature
        view = view_twins(good, bad, X, y, one, X_new)
    elif X_new is None:
        view = map_twins(good, bad, X, y, feature)
    else:
        raise InputError("A map shows a grid of new inputs, so it takes no X_new. Leave it out.")
    if axes is None:
        from matplotlib import pyplot  # Imported late, since importing it picks a backend.

        axes = pyplot.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")[1]
    if np.shape(axes) != (2,):  # type: ignore[arg-type]
        raise InputError(f"axes must be two of Matplotlib's axes; got {axes!r}. Or leave it out.")
    if isinstance(view, TwinsMap):
        _draw_maps(axes, view)
    else:
        for panel, twin in zip(axes, TWINS, strict=True):
            draw_twin(panel, view, twin)
    figure = axes[0].figure.figure
    assert isinstance(figure, Figure)
    return figure


def draw_twin(axes: Axes, view: TwinsView, twin: Twin) -> None:
    """Draw one twin, on a vertical scale that suits both."""
    trace, colour = getattr(view, twin), TWIN_COLOURS[twin]
    axes.plot(view.x, view.y, "o", ms=4.5, mfc="none", mew=0.6, c=GREY, label="training row")
    axes.plot(view.x, trace.at_training, ".", ms=3, c=colour, label="prediction there")
    if view.is_curve:
        base_values = np.interp(view.x, view.x_new, trace.at_new)
        axes.vlines(
            view.x, base_values, trace.at_training, colors=colour, lw=0.6, alpha=0.4, zorder=1
        )
        axes.plot(view.x_new, trace.at_new, c=colour, lw=2, label="prediction elsewhere")
    else:
        style: dict[str, Any] = {"ms": 4, "mew": 0.8, "alpha": 0.55, "c": colour}
        axes.plot(view.x_new, trace.at_new, "x", label="prediction at a new input", **style)
        trend = local_means(view.x, view.y)[:2]
        axes.plot(*trend, "--", c=GREY, lw=1.8, label="trend of the data")
        trend = local_means(view.x_new, trace.at_new)[:2]
        where = "just beside the training inputs" if view.is_beside else "at new inputs"
        axes.plot(*trend, c=colour, lw=2.4, label=f"trend {where}")

    heights = np.concatenate([view.y, view.good.at_new, view.bad.at_new])
    axes.update_datalim([(view.x[0], heights.min()), (view.x[0], heights.max())])
    axes.autoscale_view()
    _set_title(axes, twin, _note_if_constant(trace.at_new))
    axes.set_xlabel(_label(view.x_label), **LITERAL)
    axes.set_ylabel(_label(view.y_label), **LITERAL)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, -0.17),
        ncols=3 if view.is_curve else 2,
        frameon=False,
        fontsize="small",
        columnspacing=1,
        handletextpad=0.4,
    )


def _draw_maps(axes: Sequence[Axes], view: TwinsMap) -> None:
    for panel, twin in zip(axes, TWINS, strict=True):
        marks = draw_map(panel, view, getattr(view, twin))
        _set_title(panel, twin)
        panel.set_xlabel(_label(view.axis_labels[0]), **LITERAL)
        panel.set_ylabel(_label(view.axis_labels[1]), **LITERAL)
    others = ", with other features at their medians" if view.is_slice else ""
    notes = (
        f"Background: the prediction{others}",
        "Dot: a training row's label, with the prediction there in its centre",
    )
    for panel, note in zip(axes, notes, strict=True):
        below: dict[str, Any] = {"xycoords": panel.xaxis.label, "textcoords": "offset points"}
        panel.annotate(note, (0.5, 0), (0, -6), ha="center", va="top", size=8, c=GREY, **below)
    bar = axes[0].figure.colorbar(marks, ax=list(axes), pad=0.02)
    bar.set_label(_label(view.y_label), **LITERAL)
    if view.classes is not None:
        ticks = range(0, len(view.classes), -(-len(view.classes) // _MAX_NAMED_CLASSES))
        bar.set_ticks(ticks, labels=[_label(str(view.classes[k])) for k in ticks], **LITERAL)


def _set_title(axes: Axes, twin: Twin, note: str = "") -> None:
    axes.set_title(f"The {twin} twin", loc="left", fontweight="bold", color=TWIN_COLOURS[twin])
    axes.set_title(note, loc="right", fontsize="small", color=GREY)


def _note_if_constant(predictions: Floats) -> str:
    """Return a note on a twin that gives one number to nearly all new inputs."""
    share = np.unique(predictions, return_counts=True)[1].max() / len(predictions)
    return f"constant on {int(100 * share)}% of the new inputs" if share >= _NEARLY_ALL else ""


def _names_a_column(feature: Any, X: Any) -> bool:
    """Return whether `feature` is the name of a column in a frame with several header rows."""
    return isinstance(feature, tuple) and feature in column_names(X)


def _label(name: str) -> str:
    name = printable(name)
    return name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"
