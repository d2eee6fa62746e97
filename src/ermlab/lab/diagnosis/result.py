"""What a diagnosis found."""

from dataclasses import dataclass
from typing import Any

import polars as pl
from matplotlib.figure import Figure

from ermlab.core import text
from ermlab.lab.diagnosis.figure import overlay_panels, panels, scale_for_ratios
from ermlab.lab.diagnosis.verdict import Regime
from ermlab.plotting.panels import as_axes, draw_on

CAVEAT = "This is an empirical verdict on these rows and sizes, not a theorem or a certificate."


@dataclass(frozen=True, kw_only=True, eq=False)
class Diagnosis:
    """The result of `diagnose`.

    Attributes
    ----------
    model : str
        The name of the estimator's class.
    task : "regression" or "classification"
    regime : "benign", "tempered", "catastrophic" or "inconclusive"
    reason : str
        The rule that gave the regime, in words.
    interpolates : bool or None
        Whether the model fits 99% of noisy labels exactly. None if every input is repeated.
    evidence : polars.DataFrame
        For each size `n`: the `ratio` of the rise in held-out risk to the noise added, its standard
        error `ratio_se`, and the held-out `risk` with no noise added. For a classifier with
        probabilities also `probability_ratio`, the share of the noise that reaches them, and
        `probability_ratio_se`.
    trials : polars.DataFrame
        The same for each subset, with its noise `level` and its `noisy_risk`.
    slope, slope_interval : float, (low, high)
        Of ln ratio against ln n, with a rough 90% interval. A ratio near or below 0 counts as a
        small positive one.
    constant_risk : float
        The held-out risk of the best constant. Risks are error rates, or mean squared errors as
        shares of the labels' variance.
    seed : int
        Pass it as `random_state` to get the same result again.
    notes : list of str
        What else a reader should know, such as warnings that the fits gave.
    beats_constant : bool
        Whether, at the largest size and with no noise added, the model is clearly better than the
        best constant. If not, the regime is never "benign".
    """

    model: str
    task: str
    regime: Regime
    reason: str
    interpolates: bool | None
    evidence: pl.DataFrame
    trials: pl.DataFrame
    slope: float
    slope_interval: tuple[float, float]
    constant_risk: float
    seed: int
    notes: list[str]
    beats_constant: bool | None

    def __str__(self) -> str:
        return "\n".join(map(text.printable, [*self.findings(), *self.notes, CAVEAT]))

    def findings(self) -> list[str]:
        """Return the verdict and its evidence, in three lines of text."""
        fits = {
            True: "It interpolates: it fits even noisy training labels exactly.",
            False: "It does not interpolate: it leaves some noisy training labels unfitted.",
            None: "Whether it interpolates is unknown, since every training input is repeated.",
        }
        sizes = text.joined([f"{n:,}" for n in self.evidence["n"]])
        ratios = text.joined([f"{ratio:.3g}" for ratio in self.evidence["ratio"]])
        if self.task == "classification":
            cost = "error rate per share of labels flipped, scaled so that"
        else:
            cost = "squared error per unit of noise variance, for which"
        evidence = (
            f"The cost of noise is the rise in held-out {cost} one nearest neighbour gets 1. "
            f"Here it is {ratios} at {sizes} rows."
        )
        if (self.evidence["ratio"] > 0).all():  # Only these have logarithms.
            low, high = self.slope_interval
            evidence += (
                f" On log-log axes the slope is {self.slope:z.2f} (90% interval: {low:z.2f} to "
                f"{high:z.2f})."
            )
        return [
            f"{self.regime.capitalize()}: for {self.model}, {self.reason}.",
            fits[self.interpolates],
            evidence,
        ]

    def to_dict(self) -> dict[str, Any]:
        """Return values that JSON can hold."""
        tables = {"evidence": self.evidence.to_dicts(), "trials": self.trials.to_dicts()}
        return {"schema_version": 1} | vars(self) | tables | {"caveat": CAVEAT}

    def plot(
        self, figure: Figure | None = None, *, ax: Any = None, label: str | None = None
    ) -> Figure:
        """Draw the ratio, with bars of two standard errors, and the risks. Return the figure.

        Parameters
        ----------
        figure : matplotlib Figure, optional
            An empty figure to draw on. By default a new one.
        ax : matplotlib Axes, or two, optional
            Draw the ratio, with bars that stop at 0, over whatever these axes hold. Second axes
            get the risk with no noise added. Pass the same to several diagnoses to compare them.
        label : str, optional
            The ratio's entry in the legend. On `ax` the default is the model and its regime.
        """
        axes, classifies = as_axes(ax, figure, 2), self.task == "classification"
        if axes:
            scale_for_ratios(axes[0])
            drawn = overlay_panels(
                self.evidence,
                constant_risk=self.constant_risk,
                classifies=classifies,
                label=f"{self.model}: {self.regime}" if label is None else str(label),
            )
        else:
            drawn = panels(
                self.evidence,
                self.trials,
                constant_risk=self.constant_risk,
                classifies=classifies,
                title=f"The cost of noise: {self.regime}",
                label="this model" if label is None else str(label),
            )
        return draw_on(axes, drawn, figure)
