"""A column that names a customer, patient or the like, who is on both sides of the split."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ermlab.checks import forest, names, rows
from ermlab.checks.trial import Trial, losses_on, percent
from ermlab.core import text
from ermlab.core.arrays import Floats, Ints
from ermlab.core.findings import Finding, Severity
from ermlab.core.options import option

_MIN_NAMED, _MIN_UNNAMED, _MANY = 8, 20, 100  # Numbers of distinct values.
_MIN_SHARED = 0.2
_MIN_PAIRS = 20
_MAX_CANDIDATES = 3
_FINGERPRINT = 0.5
# How many times larger the mean loss is on new entities.
_NOTE_RATIO, _SERIOUS_RATIO, _SERIOUS_RATIO_OF_REFIT = 1.1, 1.3, 1.5
_MIN_Z = 2.5


@dataclass(frozen=True)
class _Candidate:
    """A column that may name entities, and a sample of rows `at` with the entity of each.

    `is_entity` is false for one that may as well hold categories, such as countries. With
    `has_fingerprint`, some input is much alike in all rows of an entity.
    """

    name: str
    n_entities: int
    shared: float
    at: Ints
    entities: Ints
    is_named: bool
    has_fingerprint: bool
    is_entity: bool
    likeness: float


def check(trial: Trial) -> Iterator[Finding]:
    """Yield a finding for each column whose entities the model may recognize."""
    if trial.is_backtest:  # A forecast is meant for the shops or customers of its past.
        return
    rng = trial.rng("shared_entity")
    candidates = [c for name in trial.columns if (c := _candidate(trial, name, rng))]
    candidates.sort(key=lambda c: (c.is_named, c.is_entity, c.likeness), reverse=True)
    may_refit = trial.refit is not None
    for candidate in candidates[:_MAX_CANDIDATES]:
        Y = forest.outcomes(trial.y[candidate.at], is_regression=trial.is_regression)
        halves = candidate.entities % 2 == 0
        gap = forest.cluster_gap(trial.matrix(candidate.at), Y, candidate.entities, halves, rng)
        is_suspect = candidate.is_named or candidate.has_fingerprint
        if not (is_suspect or gap.reaches(_NOTE_RATIO)):
            continue
        refitted = None
        if may_refit and candidate.is_entity:
            refitted, may_refit = _refitted_gap(trial, candidate.name, rng), False
        finding = _finding(trial, candidate, gap, refitted)
        if candidate.is_named or finding.is_serious or gap.reaches(_NOTE_RATIO):
            yield finding


def _candidate(trial: Trial, name: str, rng: np.random.Generator) -> _Candidate | None:
    column, is_named = trial.columns[name], names.suggests_entity(name)
    values, is_text = column.values, column.kind == "text"
    if not (is_text or (column.kind == "number" and (is_named or rows.are_whole(values)))):
        return None
    held_out = values[trial.n_train :]
    shared = float(np.isin(held_out, values[: trial.n_train]).mean())
    if shared < _MIN_SHARED:
        return None
    # Copies of a row share all its values, which would make any column look like a name.
    known = trial.one_of_each_group(np.arange(len(values))) if is_named else trial.units
    known = known[~np.isnan(values[known])]
    levels, codes, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    if len(levels) < (_MIN_NAMED if is_named else _MIN_UNNAMED):
        return None

    # Whole entities are sampled, since a sample of rows would leave few with a second row.
    n_chosen = max(_MIN_UNNAMED * 5, int(forest.MAX_ROWS / counts.mean()))
    is_chosen = rng.permutation(len(levels))[codes] < n_chosen
    chosen = rows.at_most(np.flatnonzero(is_chosen), forest.MAX_ROWS, rng)
    at, (_, codes) = known[chosen], np.unique(codes[chosen], return_inverse=True)
    if len(at) - codes.max() - 1 < _MIN_PAIRS or codes.max() + 1 < _MIN_NAMED:
        return None
    others = [trial.columns[other].values[at] for other in trial.inputs if other != name]
    *of_inputs, of_target = _similarity_within_entities(codes, [*others, trial.y[at]], rng)
    likeness = max([*of_inputs, of_target])
    # Two tables may each number their own rows from 1.
    may_be_row_number = trial.has_test_table and counts.max() <= 2
    if not likeness and (may_be_row_number or not (is_named or is_text)):
        return None
    has_fingerprint = max(of_inputs, default=0) >= _FINGERPRINT
    is_entity = (
        is_named or len(levels) >= _MANY or has_fingerprint or (is_text and _are_codes(trial, name))
    )
    entities = rng.permutation(codes.max() + 1)[codes]
    return _Candidate(
        name, len(levels), shared, at, entities, is_named, has_fingerprint, is_entity, likeness
    )


def _similarity_within_entities(
    codes: Ints, columns: list[Floats], rng: np.random.Generator
) -> list[float]:
    """Return for each column how much more alike rows of one code are than those of the next.

    It is 1 if the column is constant for each code, and 0 if the difference may be noise. Rows of
    the same age are hardly more alike than those a year apart, but those of one patient are.
    """
    shuffled = rng.permutation(len(codes))
    order = shuffled[np.argsort(codes[shuffled], kind="stable")]
    is_same = np.diff(codes[order]) == 0
    counts = np.bincount(codes)
    following = np.where(codes == codes.max(), codes - 1, codes + 1)[order[1:][is_same]]
    partners = (np.cumsum(counts) - counts)[following] + rng.integers(counts[following])
    result = []
    for values in columns:
        ranks = rows.centred_ranks(values)[order]
        own = ranks[1:][is_same]
        same, adjacent = (own - ranks[:-1][is_same]) ** 2, (own - ranks[partners]) ** 2
        gain = adjacent - same
        is_clear = gain.mean() > 4 * gain.std() / np.sqrt(len(gain))
        result.append(float(gain.mean() / adjacent.mean()) if is_clear else 0.0)
    return result


def _are_codes(trial: Trial, name: str) -> bool:
    """Return whether most texts of a column hold two digits or more, like P017."""
    cells = trial.training_cells(name)[:1000].tolist()
    return bool(np.mean([sum(map(str.isdigit, cell or "")) >= 2 for cell in cells]) > 0.5)


def _refitted_gap(trial: Trial, name: str, rng: np.random.Generator) -> forest.Gap | None:
    """Refit the model without a fifth of the training entities, and score it on those."""
    assert trial.refit is not None
    values = trial.columns[name].values[: trial.n_train]
    levels = np.unique(values[~np.isnan(values)])
    is_new = np.isin(values, rng.permutation(levels)[: max(2, len(levels) // 5)])
    kept, new = trial.train.take(np.flatnonzero(~is_new)), trial.train.take(np.flatnonzero(is_new))
    try:
        unseen = losses_on(new, trial.refit(kept, new))
    except ValueError:  # A model may refuse an entity that it has not seen.
        return None
    # Absolute errors have lighter tails than squared ones.
    before, after = np.sqrt(trial.losses), np.sqrt(unseen)
    sums = np.bincount(np.unique(values[is_new], return_inverse=True)[1], after - after.mean())
    variance = (sums**2).sum() / len(after) ** 2 + before.var() / len(before)
    is_enough = len(sums) >= _MIN_NAMED and len(after) >= _MIN_PAIRS
    is_clear = is_enough and after.mean() - before.mean() > _MIN_Z * np.sqrt(variance)
    return forest.Gap(float(trial.losses.mean()), float(unseen.mean()), bool(is_clear))


def _finding(
    trial: Trial, candidate: _Candidate, gap: forest.Gap, refitted: forest.Gap | None
) -> Finding:
    name = text.quoted(candidate.name)
    message = (
        f"{name} has {candidate.n_entities:,} values, and {percent(candidate.shared)} of the "
        "held-out rows share theirs with a training row. "
    )
    is_serious = candidate.is_entity and gap.reaches(_SERIOUS_RATIO)
    if refitted is not None:
        message += (
            f"With a split by {name} the model has {trial.in_words(refitted.unseen)}, against "
            f"{trial.in_words(refitted.seen)} on the held-out rows. "
        )
        # The refit has fewer rows, so alone it must show more than the forest's fair comparison.
        is_serious |= refitted.reaches(_SERIOUS_RATIO_OF_REFIT)
        forest_agrees = gap.is_clear or (
            candidate.has_fingerprint and gap.unseen > _SERIOUS_RATIO * gap.seen
        )
        is_serious |= forest_agrees and refitted.unseen > _SERIOUS_RATIO_OF_REFIT * refitted.seen
    if gap.reaches(_NOTE_RATIO):
        message += f"With a split by {name}, a small forest's {gap.in_words(trial.is_regression)}. "
    elif refitted is None:
        message += "A small forest gains nothing clear from that, but such rows may be related. "
    message += (
        "If it names a customer, patient or the like, and the model is for new ones, pass "
        f"{option('group', candidate.name)}"
        f"{' and a test table of new ones' if trial.has_test_table else ''}."
    )
    evidence = {
        "entities": candidate.n_entities,
        "shared_share": candidate.shared,
        "forest_loss_ratio": gap.ratio,
    }
    evidence |= trial.errors(
        error=trial.losses.mean(),
        error_split_by_entity=None if refitted is None else refitted.unseen,
    )
    severity: Severity = "serious" if is_serious else "note"
    return Finding("shared_entity", message, (candidate.name,), severity, evidence)
