"""A promise about a model's true risk."""

from dataclasses import asdict, dataclass
from typing import Any

from ermlab.core import text


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """Bounds on a model's true risk, in the loss's own units.

    Each of `upper` and `lower` holds with probability at least 1 − `delta`, given `assumptions`.
    Both hold together with probability at least 1 − 2 `delta`.

    Attributes
    ----------
    loss : str
        What is bounded, in words.
    empirical : float
        The mean loss on the `n` rows.
    lower : float or None
        None where the method gives no lower bound.
    max_loss : float
        The largest value of the loss. An upper bound that large says nothing.
    seed : int or None
        Pass it as `random_state` to get the same bounds again. None if the method uses no chance.
    """

    loss: str
    empirical: float
    upper: float
    lower: float | None
    max_loss: float
    delta: float
    n: int
    method: str
    seed: int | None
    assumptions: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as values that JSON can hold."""
        return {**asdict(self), "assumptions": list(self.assumptions)}

    def __str__(self) -> str:
        claim = f"The true {self.loss} is at most {text.upper_bound(self.upper)}"
        if self.lower is None:
            claim += ", with"
        else:
            claim += f" and at least {text.lower_bound(self.lower)}.\nEach side holds with"
        seed = "" if self.seed is None else f", seed {self.seed}"
        lines = [
            f"{claim} probability {text.confidence(self.delta)} ({self.method} bound{seed}).",
            f"Measured on {text.count(self.n, 'row')}: {text.number(self.empirical)}.",
        ]
        if self.upper >= self.max_loss:
            lines.append("The upper bound is vacuous: no loss can be larger. More rows may help.")
        return "\n".join([*lines, "Assumptions:", *(f"- {line}" for line in self.assumptions)])
