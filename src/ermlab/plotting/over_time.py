"""A metric as it runs through time, with its band."""

from typing import Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.text import printable
from ermlab.plotting.panels import BLUE, GREY, LITERAL, RED


class Band(Protocol):
    """What is drawn of a `evaluation.over_time.RunningRisk`."""

    @property
    def name(self) -> str: ...
    @property
    def positions(self) -> Ints: ...
    @property
    def mean(self) -> Floats: ...
    @property
    def lower(self) -> Floats: ...
    @property
    def upper(self) -> Floats: ...


def draw_running_risk(
    axes: Axes,
    risk: Band,
    *,
    times: Array | None = None,
    time_name: str = "time",
    limit: float | None = None,
    alarm: int | None = None,
) -> None:
    """Draw the metric on all rows so far, its band, and any limit and alarm.

    `times` has a number or a `datetime64` for every row, in order; without it, or if no axis can
    show it, the x axis counts rows. `alarm` is the position of a row, from 0.
    """
    if times is not None and not _fit_an_axis(times[risk.positions]):
        times = None
    x = risk.positions + 1 if times is None else times[risk.positions]
    axes.fill_between(
        x, risk.lower, risk.upper, color=BLUE, alpha=0.2, lw=0, label="bounds, at all times at once"
    )
    axes.plot(x, risk.mean, color=BLUE, lw=1.3, label="measured on all rows so far")
    axes.vlines(x[-1:], risk.lower[-1:], risk.upper[-1:], color=BLUE, lw=1.3)
    axes.plot(x[-1:], risk.mean[-1:], "o", color=BLUE, ms=4)
    if limit is not None:
        axes.axhline(limit, color=GREY, ls="--", lw=1, label="limit")
    if alarm is not None:
        axes.axvline(alarm + 1 if times is None else times[alarm], color=RED, lw=1.5, label="alarm")

    # The first rows say little, and their wide band would flatten the rest.
    later = slice(len(x) // 20, None)
    shown = np.concatenate([risk.lower[later], risk.upper[later], [] if limit is None else [limit]])
    if shown.size and (margin := 0.08 * np.ptp(shown)):
        axes.set_ylim(shown.min() - margin, shown.max() + margin)
    if x.dtype.kind == "M":
        locator = AutoDateLocator()  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    axes.set_xlabel("rows so far" if times is None else printable(time_name), **LITERAL)
    axes.set_ylabel(printable(risk.name), **LITERAL)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize="small", framealpha=0.9, edgecolor="#d8dee4")


def _fit_an_axis(times: Array) -> bool:
    """Return whether Matplotlib can draw these times, with a margin at each end and with ticks."""
    if times.dtype.kind != "M":
        return bool(np.abs(times.astype(float)).max() < 1e150)
    first, last = times[[0, -1]].astype("datetime64[s]")
    is_in_range = np.datetime64("1000") < first and last < np.datetime64("9000")
    return bool(is_in_range and last - first > np.timedelta64(10, "s"))
