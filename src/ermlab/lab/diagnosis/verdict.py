"""From the measured ratios to a regime. docs/overfitting.md lists the main rules."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ermlab.lab.diagnosis.trend import RatioTrend

Regime = Literal["benign", "tempered", "catastrophic", "inconclusive"]


class Limits(NamedTuple):
    """The ratios below which a cost is negligible and small, and above which it is amplified."""

    negligible: float
    small: float
    amplified: float


FOR_NUMBERS, FOR_CLASSES = Limits(0.08, 0.3, 4.0), Limits(0.15, 0.5, 1.5)
_FAST, _SLOW = 0.25, 0.15  # Rates at which a ratio falls.
_HALFWAY = 0.5
_NEARLY_HARD = 0.5  # Probabilities that keep this share of the noise say no more than labels do.
_UNCERTAIN_LEAD = 0.3  # A standard error that could hide a model that learns well.


@dataclass(frozen=True, eq=False)
class NoiseCost(RatioTrend):
    """The rise in held-out risk per unit of noise, and what else the rules need.

    Attributes
    ----------
    lead, lead_error : float
        A constant's risk minus the model's, as a share of the former, and its standard error. Both
        are at the largest size, with no noise added.
    has_classes : bool
    decline : float
        The farthest that more rows took a classifier from its best error to that of guessing.
    versus_guessing : −1, 0 or 1
        Whether a classifier is clearly worse or clearly better than guessing, or neither.
    has_wild_risk, has_wild_ratio : bool
        Whether these are huge even without the worst held-out rows. A standard error cannot show
        that, since it is then as huge as they are.
    is_proportional : bool
        Whether the stronger noise costs about as much per unit as the weaker, or more.
    underfits : bool
        Whether every fit at the largest size is no better than a constant on its training rows.
    probabilities : RatioTrend or None
        The share of the noise that reaches a classifier's probabilities, if it gives any.
    """

    lead: float
    lead_error: float
    has_classes: bool
    decline: float = 0.0
    versus_guessing: int = 1
    has_wild_risk: bool = False
    has_wild_ratio: bool = False
    is_proportional: bool = True
    probabilities: RatioTrend | None = None
    underfits: bool = False

    @property
    def beats_constant(self) -> bool:
        return self.lead > 2 * self.lead_error

    def verdict(self) -> tuple[Regime, str]:
        """Return the regime, and the reason as a clause about the model."""
        cost = self._cost()
        if reason := self._catastrophe():
            if self.underfits and abs(self.ratios[-1]) < self._limits.small:
                return "inconclusive", (
                    "even on its own training rows it is no better than a constant prediction, so "
                    "it underfits and learns nothing useful"
                )
            return "catastrophic", reason
        if self._is_moderate() and self._levels_off():
            return "tempered", f"{cost}, and more rows do little or nothing to lower that"
        if self._is_moderate() and self._probabilities_level_off():
            return "tempered", (
                f"{cost}, and its predicted probabilities keep about the same share of the noise "
                "at every size"
            )
        if not self.beats_constant and self.lead_error > _UNCERTAIN_LEAD:
            return "inconclusive", (
                "its held-out loss varies too much from row to row to tell whether it beats a "
                "constant prediction"
            )
        if not self.beats_constant:
            return "inconclusive", (
                "even with no noise added, it is not clearly better than a constant prediction, so "
                "as far as these rows show it learns nothing useful"
            )
        if self.rises:
            return "inconclusive", f"{cost}, and that grows as rows are added"
        vanishes = self._vanishes()
        if vanishes and self._probabilities_stay_noisy():
            return "inconclusive", (
                f"{cost}, but the noise does not clearly fade from its predicted probabilities"
            )
        if vanishes and self.ratios[-1] <= 0:
            return "benign", f"{cost}, so the noise does no measurable harm"
        if vanishes and self.falls(_SLOW):
            return "benign", f"{cost}, and that falls as rows are added"
        if vanishes:
            return "benign", f"{cost}, which is small"
        return "inconclusive", f"{cost}, and these sizes do not show where that is heading"

    @property
    def _limits(self) -> Limits:
        return FOR_CLASSES if self.has_classes else FOR_NUMBERS

    def _cost(self) -> str:
        return (
            f"the cost of label noise is {self.ratios[-1]:.3g} at {self.sizes[-1]:,} training rows"
        )

    def _catastrophe(self) -> str | None:
        """Return the reason to call the model catastrophic, if there is one."""
        ratio, error = self.ratios[-1], self.errors[-1]
        # The data's own noise is at most a constant's risk, so fitting it explains so much loss.
        unexplained = -self.lead - max(ratio + 2 * error, 0)
        if unexplained > max(0.1, 3 * self.lead_error) or self.has_wild_risk:
            return "even with no noise added, it is clearly worse than a constant prediction"
        if self.versus_guessing < 0:
            return "even with no noise added, it is clearly worse than guessing"
        limit = self._limits.amplified
        is_amplified = ratio - 2 * error > limit or ratio - error > 2 * limit or self.has_wild_ratio
        if is_amplified and not self.falls(2 * _FAST):
            return f"{self._cost()}, so the noise is amplified"
        has_recovered = ratio < self._limits.small and self.beats_constant
        if self.decline > _HALFWAY and not has_recovered:
            return "its error rate climbs over halfway to that of guessing as rows are added"
        return None

    def _is_moderate(self) -> bool:
        """Return whether the model may be learning, and its cost is neither 0 nor amplified."""
        is_bounded = self.ratios[-1] + self.errors[-1] < self._limits.amplified
        is_sound = self.versus_guessing > 0 and self.decline < _HALFWAY / 2
        # Only a large cost of noise can hide from the risk that a model has learned something.
        may_learn = self.beats_constant or self.ratios[-1] > self._limits.small
        return bool(is_bounded and is_sound and may_learn and not self.ends_at_zero)

    def _levels_off(self) -> bool:
        """The smaller the ratio is, the flatter it must be."""
        ratio, error = self.ratios[-1], self.errors[-1]
        if self.probabilities is not None and self.probabilities.falls(_FAST):
            return False
        if ratio - 2 * error > 0.3:
            return self.is_level(0.3, 0.4)
        if ratio - error > 2 * self._limits.negligible:
            return self.is_level(0.18, 0.3)
        # A tuned model may rest at a small ratio for a while, but it smooths more under more noise.
        return self.is_proportional and self.is_level(0.15, 0.2)

    def _probabilities_level_off(self) -> bool:
        """A vote of 9 neighbours hides most flips, but its shares show a ninth of them at any n."""
        trend = self.probabilities
        if trend is None or self.rises:
            return False
        is_soft = FOR_NUMBERS.negligible < trend.ratios[-1] < _NEARLY_HARD
        return is_soft and trend.is_level(0.2, 0.25)

    def _vanishes(self) -> bool:
        """The larger the ratio is, the faster it must fall."""
        reach = self.ratios[-1] + self.errors[-1]
        if reach < self._limits.negligible:
            falls = self.falls(_SLOW) or (self.slope < -_SLOW and self.ends_below_peak)
            fades = self.probabilities is not None and self.probabilities.falls(_FAST)
            return self.ends_at_zero or falls or fades or not self.is_proportional
        return reach < self._limits.small and self.falls(_FAST)

    def _probabilities_stay_noisy(self) -> bool:
        trend = self.probabilities
        return trend is not None and not (trend.ends_at_zero or trend.falls(_SLOW))
