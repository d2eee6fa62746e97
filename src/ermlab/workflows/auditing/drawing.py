"""The figures of an audit, as images for its page."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from ermlab.core import text
from ermlab.plotting.panels import BLUE, LITERAL
from ermlab.plotting.twins import TWINS, draw_twin
from ermlab.plotting.twins_view import TwinsView
from ermlab.reports import pages
from ermlab.workflows.auditing.verdict import ErrorProfile, Verdict
from ermlab.workflows.signoff.drawing import pictures


def of_model(verdict: Verdict, *, is_regression: bool) -> Iterator[tuple[str, str]]:
    """Yield the caption and the data URL of each figure of the audited model."""
    yield _profile(verdict.profile, "mean absolute error" if is_regression else "error rate")
    yield from pictures(verdict.figures, verdict.own.delta)


def of_twins(view: TwinsView) -> Iterator[tuple[str, str]]:
    """Yield each twin's name, and the data URL of its panel."""
    for twin in TWINS:
        figure = Figure(figsize=(5, 4.3), layout="constrained")
        draw_twin(figure.subplots(), view, twin)
        yield twin, _url(figure)


def _profile(profile: ErrorProfile, measure: str) -> tuple[str, str]:
    figure = Figure(figsize=(4.4, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(profile.x, profile.error, "o-", color=BLUE, ms=4, lw=1.3, clip_on=False)
    axes.set_xlabel(text.printable(profile.input), **LITERAL)
    axes.set_ylabel(measure)
    axes.set_ylim(0, 1.1 * profile.error.max() or 1)
    axes.spines[["top", "right"]].set_visible(False)
    caption = "Where it errs, as measured along the input that says most about the target."
    return caption, _url(figure)


def _url(figure: Figure) -> str:
    return pages.data_url(pages.as_svg(figure))
