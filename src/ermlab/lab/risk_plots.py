"""The figures of learning curves and sweeps. One result takes one colour, so results overlay."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ermlab.core.arrays import Array
from ermlab.core.errors import InputError
from ermlab.core.validation import check_choice
from ermlab.lab.repeats import RISKS
from ermlab.plotting.panels import Panel, Series, as_axes, draw_on

_WIDE_RANGE = 30  # Values that span more than this factor get a logarithmic axis.


@dataclass(frozen=True, kw_only=True, eq=False)
class RiskPlot:
    """Risks against `x`. With a `rate`, the mean excess risk gets the line of that power law."""

    x: Array
    x_label: str
    log_x: bool
    table: pl.DataFrame
    medians: pl.DataFrame
    bayes_risk: float
    loss: str
    rate: float | None = None

    def draw(
        self, figure: Figure | None, ax: Any, label: str | None, statistic: str, risk: str | None
    ) -> Figure:
        """Take the arguments of `LearningCurve.plot`."""
        check_choice(statistic, "statistic", ("mean", "median"))
        axes, has_excess = as_axes(ax, figure, 2 if risk is None else 1), "excess" in self.table
        if risk is not None:
            check_choice(risk, "risk", RISKS)
        if not has_excess and (risk == "excess" or len(axes) == 2):
            raise InputError(
                "The excess risk needs a problem with f_star or bayes_risk; this one has neither. "
                "Draw the training and test risk, on one Axes."
            )
        groups = [[risk]] if risk else [["test", "train"], *([["excess"]] if has_excess else [])]
        return draw_on(axes, [self._panel(names, label, statistic) for names in groups], figure)

    def _panel(self, names: Sequence[str], label: str | None, statistic: str) -> Panel:
        order = np.arange(len(self.x)) if self.x.dtype.kind == "U" else np.argsort(self.x)
        x, table = self.x[order], (self.table if statistic == "mean" else self.medians)[order]
        series = [_series(name, x, table, statistic) for name in names]
        if label is not None:
            series = [
                replace(s, label=f"{label}, {s.label}" if names[1:] else str(label)) for s in series
            ]
        series[1:] = [replace(s, style="faint", keeps_colour=True) for s in series[1:]]
        heights = table[names[0]].to_numpy()
        is_excess, are_positive = names[0] == "excess", bool((heights > 0).all())
        log_y = are_positive and (
            (is_excess and self.log_x) or heights.max() > _WIDE_RANGE * heights.min()
        )
        if is_excess and self.rate is not None and statistic == "mean":
            line = (x / x[0]) ** -self.rate
            fitted = line * np.exp(np.log(heights / line).mean())
            series.append(Series(f"slope {-self.rate:.2f}", x, fitted, "theory", keeps_colour=True))
        if not is_excess and np.isfinite(self.bayes_risk):
            series.append(Series("Bayes risk", x, self.bayes_risk, "reference"))
        log: Any = ("x" if self.log_x else "") + ("y" if log_y else "")
        title = {"train": "Training risk", "test": "Test risk", "excess": "Excess risk"}[names[0]]
        y_label = "risk above the Bayes risk" if is_excess else self.loss
        if statistic == "median":
            y_label += " (median)"
        return Panel("Risk" if names[1:] else title, self.x_label, y_label, series, log)


def _series(name: str, x: Array, table: pl.DataFrame, statistic: str) -> Series:
    """Return one risk, with bars of two standard errors or from quartile to quartile."""
    y = table[name].to_numpy()
    if statistic == "mean":
        return Series(name, x, y, error=2 * table[f"{name}_se"].to_numpy())
    ends = table.select(f"{name}_q25", f"{name}_q75").to_numpy().T
    return Series(name, x, y, error=np.abs(ends - y))
