"""The table of all models, in which the twins show what a training error is worth."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ermlab.certificates import Certificate
from ermlab.model_files import serialize
from ermlab.plotting.twins_view import TwinsView
from ermlab.table_models.reference_models import TWINS
from ermlab.workflows.auditing import training_only, twins
from ermlab.workflows.auditing.records import ModelScore, NetworkCheck
from ermlab.workflows.auditing.references import References
from ermlab.workflows.auditing.scores import Scorer
from ermlab.workflows.auditing.subject import Subject
from ermlab.workflows.auditing.training_only import RangedColumns

_PLAIN = "kernel", "histogram", "constant"
_PAIRS = {"good": "bad", "good_boosted": "bad_boosted"}


@dataclass(frozen=True)
class Seeds:
    """Independent streams, so that no step's chance depends on another's."""

    split: int
    models: int
    bounds: int
    checks: int

    @classmethod
    def of(cls, seed: int) -> "Seeds":
        return cls(*map(int, np.random.SeedSequence(seed).generate_state(4)))


@dataclass(frozen=True, kw_only=True)
class Study:
    """Each model's score and any training-only certificate; and the twins' networks and picture.

    `twin_gaps` has, under each good twin's key, its bad twin's loss minus its own.
    """

    scorer: Scorer
    scores: dict[str, ModelScore]
    training_only: dict[str, Certificate]
    twin_gaps: dict[str, Certificate]
    networks: dict[str, NetworkCheck]
    network_files: dict[str, bytes]
    view: TwinsView | None


def run_study(
    references: References,
    subject: Subject,
    ranged: RangedColumns | None,
    *,
    with_twins: bool,
    delta: float,
    seeds: Seeds,
    show: Callable[[str], None],
) -> Study:
    """Score the user's model, two pairs of twins and three plain models by one loss.

    The k intervals hold jointly with probability 1 − `delta`: each side gets delta / (2k). With
    `ranged` columns, two more models get a training-only bound as a third side.
    """
    split, y_range = references.split, references.y_range
    twin_kinds = TWINS if with_twins else ()
    n_sides = 2 * (len(twin_kinds) + len(_PLAIN) + (subject.kind == "user"))
    n_sides += 0 if ranged is None else 3 * len(training_only.KINDS)
    scorer, scores = Scorer(split, y_range, delta / n_sides, seeds.bounds), {}
    if subject.kind == "user":
        predicted = subject.on_training.values, subject.on_held_out.values
        scores["user"] = scorer.score(subject.name, *predicted)
    networks, files, held_out = {}, {}, {}
    for kind in (*twin_kinds, *_PLAIN):
        show(f"Fitting {kind}")
        on_training, net = references.on_training(kind).values, None
        if kind in twin_kinds:
            show(f"Building and checking the network of {kind}")
            file, rng = f"{kind}.safetensors", np.random.default_rng(seeds.checks)
            net, networks[kind] = twins.build_and_check(references.fitted(kind), file, split, rng)
            files[file] = serialize(net, split.train.schema)
        if net is not None and networks[kind].certified:
            held_out[kind] = twins.predictions(net, split.X_test)
        else:
            held_out[kind] = references.on_held_out(kind).values
        scores[kind] = scorer.score(references.describe(kind), on_training, held_out[kind])

    certificates = {}
    if ranged is not None:
        show("Certifying from the training rows alone")
        found = ranged.certify(split, y_range, scorer.delta_per_side, seeds.checks)
        for kind, on_train, on_test, certificate in found:
            certificates[kind] = certificate
            scores[kind] = scorer.score(training_only.KINDS[kind], on_train, on_test)

    gaps, view = {}, None
    if with_twins:
        view = twins.picture(references.fitted("good"), references.fitted("bad"), split)
        for good, bad in _PAIRS.items():
            gaps[good] = scorer.difference(held_out[bad], held_out[good], delta / len(_PAIRS))
    return Study(
        scorer=scorer,
        scores=scores,
        training_only=certificates,
        twin_gaps=gaps,
        networks=networks,
        network_files=files,
        view=view,
    )
