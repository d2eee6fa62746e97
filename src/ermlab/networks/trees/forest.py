"""From a model's trees to a sum of boxes, which is checked against the model's own predictions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from ermlab.core.arrays import Array, Floats
from ermlab.core.boxes import Boxes
from ermlab.core.errors import InputError
from ermlab.networks.box_sum import BoxSum, Piece
from ermlab.networks.trees.tree import DecisionTree

_PROBED_LEAVES = 500
_LARGEST_PROBE = 3e38  # Libraries that work in float32 refuse more.


@dataclass(frozen=True, kw_only=True)
class Forest:
    """A model's trees, and the model's own `predict` function for their sum.

    A boosted model's `predict` adds an intercept, and for a classifier returns margins: one per
    class, or a single one for the second of two classes.
    """

    trees: list[DecisionTree]
    n_features: int
    predict: Callable[[Any], Array]
    classes: Array | None
    boosted: bool
    feature_names: Sequence[str] | None = None  # Overrides the model's `feature_names_in_`.
    precision: type[np.floating] = np.float64
    depends_on_sparsity: bool = False  # Whether a zero that is not stored takes another way.

    def scores(self, X: Any) -> Floats:
        """Return `predict` with a column for each class. Of two, the first has the margin 0."""
        scores = np.asarray(self.predict(X), np.float64)
        scores = scores.reshape(len(scores), -1)
        n_outputs = 1 if self.classes is None else len(self.classes)
        return np.pad(scores, ((0, 0), (n_outputs - scores.shape[1], 0)))


def refuse(model: object, what: str, remedy: str) -> NoReturn:
    """Raise `InputError` for a setting under which the model is not a sum of boxes."""
    raise InputError(f"to_network cannot take {what}, as this {type(model).__name__} has. {remedy}")


def require_known(model: object, what: str, found: Iterable[Any], known: Iterable[Any]) -> None:
    """Refuse what a reader was not written for, since it may change the way that an input takes."""
    if unknown := sorted(set(found) - set(known)):
        remedy = "It knows only splits at a threshold. Fit with those, or with an older library."
        refuse(model, f"trees with the unknown {what} {unknown[0]!r}", remedy)


def refuse_categories(model: object) -> NoReturn:
    refuse(model, "categorical splits", "Encode the categories as numbers, and fit again.")


def refuse_objective(model: object, name: str) -> NoReturn:
    refuse(model, f"a classifier with the objective {name!r}", "Fit with the default one.")


def refuse_link(model: object, name: str) -> NoReturn:
    remedy = "Its prediction is not the sum of its trees. Fit with a loss such as squared error."
    refuse(model, f"the non-identity link of {name!r}", remedy)


def as_box_sum(forest: Forest, name: str) -> BoxSum:
    """Return the forest as a sum of boxes, or refuse if that differs from its `predict`."""
    if not forest.trees:
        raise InputError(f"This {name} must have at least one tree; it has none. Fit more rounds.")
    pieces = [tree.as_piece(forest.n_features) for tree in forest.trees]
    one_margin = forest.boosted and forest.classes is not None and len(forest.classes) == 2
    if one_margin and not any(piece.first_output for piece in pieces):
        pieces = [replace(piece, first_output=1) for piece in pieces]
    total = BoxSum(
        pieces,
        _magnitude(pieces),
        forest.classes,
        None if forest.feature_names is None else tuple(forest.feature_names),
        are_margins=forest.boosted and forest.classes is not None,
        depends_on_sparsity=forest.depends_on_sparsity,
        source_eps=float(np.finfo(forest.precision).eps),
    )

    probes = _probes(pieces)
    expected = forest.scores(probes)
    if forest.boosted:  # Libraries store the intercept in many ways, but all add it in predict.
        total = total.plus(np.quantile(expected - total(probes), 0.5, axis=0, method="lower"))
    mismatch = np.abs(total(probes) - expected).max()
    if not mismatch <= total.source_error + 4 * total.source_eps * total.reach:
        raise InputError(
            f"The trees read from this {name} must reproduce its predictions; they differ by "
            f"{mismatch:g}. This version or setting of its library is not supported."
        )
    return total


def _magnitude(pieces: list[Piece]) -> Floats:
    """Return each feature's largest threshold in size, which stands in for its domain."""
    faces = np.abs(np.concatenate([piece.boxes.upper for piece in pieces]))
    return faces.max(axis=0, where=faces < _LARGEST_PROBE, initial=0)


def _probes(pieces: list[Piece]) -> Floats:
    """Return both extreme corners of a sample of the leaves. They lie right on the thresholds."""
    rng = np.random.default_rng(0)
    each = -(-_PROBED_LEAVES // len(pieces))
    picked = [pieces[i].boxes for i in rng.permutation(len(pieces))[:_PROBED_LEAVES]]
    picked = [boxes[rng.permutation(len(boxes))[:each]] for boxes in picked]
    leaves = Boxes(
        *(np.concatenate([getattr(b, end) for b in picked]) for end in ("lower", "upper"))
    )
    inside = np.clip(0, leaves.lower, leaves.upper)
    corners = [np.where(np.isfinite(end), end, inside) for end in (leaves.lower, leaves.upper)]
    return np.concatenate(corners).clip(-_LARGEST_PROBE, _LARGEST_PROBE)
