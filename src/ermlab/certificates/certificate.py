"""A promise about a model's true risk."""

import html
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
        The mean loss on the sample.
    upper, lower : float
        The bounds. `lower` is None where the method gives none.
    max_loss : float
        The largest value of the loss. An upper bound that large says nothing.
    delta : float
        The probability with which each side may fail.
    n, unit : int, str
        How many independent units the sample has, and what they are: rows, or groups of rows.
    method : str
        The name of the bound.
    assumptions : tuple of str
        What the promise rests on, in sentences.
    seed : int or None
        Pass it as `random_state` to get the same bounds again. None if the method uses no chance.
    baseline : float or None
        The loss of the best constant prediction on the same rows. It is measured, and no bound.
    is_difference : bool
        Whether the bounds are on one model's risk minus another's.
    terms : pairs of a name and a number
        What went into the bound.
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
    baseline: float | None = None
    unit: str = "row"
    is_difference: bool = False
    terms: tuple[tuple[str, float], ...] = ()

    @property
    def vacuous(self) -> bool:
        """Whether the upper bound is the largest loss, and so says nothing."""
        return self.upper >= self.max_loss

    @property
    def beats_constant(self) -> bool | None:
        """Whether the upper bound is below `baseline`; None if there is none."""
        return None if self.baseline is None else self.upper < self.baseline

    @property
    def claim(self) -> str:
        """The bounds and their confidence, in a sentence or two."""
        claim = f"The true {self.loss} is at most {text.upper_bound(self.upper)}"
        if self.lower is None:
            claim += ", with"
        else:
            claim += f" and at least {text.lower_bound(self.lower)}. Each side holds with"
        seed = "" if self.seed is None else f", seed {self.seed}"
        return f"{claim} probability {text.confidence(self.delta)} ({self.method} bound{seed})."

    @property
    def verdict(self) -> str:
        """What the bounds are worth, in a sentence; empty if there is nothing to compare with."""
        if self.is_difference:
            if self.upper < 0 or (self.lower or 0) > 0:
                better = "better" if self.upper < 0 else "worse"
                return f"The model is certified to be {better} than the other."
            return "These rows do not certify that either model is better."
        if self.vacuous:
            hope = " More rows may help." * (self.empirical < self.max_loss)
            return f"The upper bound is vacuous: no loss can be larger.{hope}"
        if self.baseline is None:
            return ""
        relation = "better" if self.beats_constant else "no better"
        return (
            f"The upper bound is {relation} than a constant prediction, whose loss on these rows "
            f"is {text.number(self.baseline)}."
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the fields, `vacuous` and `beats_constant` as values that JSON can hold."""
        return asdict(self) | {
            "assumptions": list(self.assumptions),
            "terms": dict(self.terms),
            "vacuous": self.vacuous,
            "beats_constant": self.beats_constant,
        }

    def __str__(self) -> str:
        lines = [*self._findings(), "Assumptions:", *(f"- {line}" for line in self.assumptions)]
        return "\n".join(map(text.printable, lines))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        claim, *rest = map(html.escape, self._findings())
        items = "".join(f"<li>{html.escape(line)}</li>" for line in self.assumptions)
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{claim}</strong></p>'
            f"<p>{'<br>'.join(rest)}</p><p>Assumptions:</p><ul>{items}</ul></div>"
        )

    def _findings(self) -> list[str]:
        measured = f"Measured on {text.count(self.n, self.unit)}: {text.number(self.empirical)}."
        return [line for line in (self.claim, measured, self.verdict) if line]
