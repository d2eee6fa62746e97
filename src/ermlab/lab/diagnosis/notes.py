"""What a reader of a diagnosis should know besides its verdict."""

from collections.abc import Iterator, Sequence

from sklearn.frozen import FrozenEstimator

from ermlab.core.models import UserModel
from ermlab.lab.diagnosis.subsets import held_out_size
from ermlab.lab.diagnosis.trial import NoiseTrial
from ermlab.lab.diagnosis.verdict import NoiseCost, Regime

_MANY_REPEATED = 0.25


def notes_on(
    model: UserModel, regime: Regime, evidence: NoiseCost, trials: Sequence[NoiseTrial], n_rows: int
) -> Iterator[str]:
    """Yield the notes of a diagnosis. The first of `trials` must have the largest size."""
    if regime == "tempered" and not evidence.beats_constant:
        is_worse = evidence.lead < -2 * evidence.lead_error
        yield (
            f"With no noise added it is {'worse' if is_worse else 'not clearly better'} than a "
            "constant prediction. Either it learns nothing, or fitting the labels' own noise "
            "undoes what it learns."
        )
    if regime == "catastrophic" and evidence.rises and evidence.ratios[-1] > 1:
        yield (
            "The cost of noise grows over these sizes. If the model has a fixed number of "
            f"parameters, not far from {evidence.sizes[-1]:,}, this may be the peak of double "
            "descent, which more rows or a penalty would cure."
        )
    if (repeated := trials[0].share_repeated) > _MANY_REPEATED:
        yield (
            f"Of the training rows, {repeated:.0%} have the same input as another. The cost of "
            "noise on inputs that are new to the model may be higher or lower than here."
        )
    if any(isinstance(part, FrozenEstimator) for part in model.parts):
        yield (
            "Its frozen part was not fitted again, so the noise never reached it. If that part was "
            "fitted on these rows, it has also seen the held-out ones."
        )
    if evidence.sizes[-1] < n_rows - held_out_size(n_rows):
        yield f"At most {evidence.sizes[-1]:,} of the {n_rows:,} rows were trained on at a time."
    if kinds := sorted({kind for trial in trials for kind in trial.warnings}):
        yield f"Some fits gave a {' or '.join(kinds)}. Fit the model once to read it."
