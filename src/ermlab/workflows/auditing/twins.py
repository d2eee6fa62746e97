"""The twins, which show what a training error is worth, in one table with the other models."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ermlab.core.findings import Finding
from ermlab.evaluation.engine import certify_one
from ermlab.evaluation.predictions import Predictions
from ermlab.evaluation.request import Request
from ermlab.metrics.protocol import BoundOptions
from ermlab.metrics.registry import make_metric
from ermlab.model_files import serialize
from ermlab.plotting.twins_view import TwinsView, view_twins
from ermlab.reports.results import ModelScore, NetworkCheck, TwinStudy
from ermlab.table_models.reference_models import TWINS
from ermlab.workflows.auditing import fits, networks, training_only
from ermlab.workflows.auditing.fits import Fit
from ermlab.workflows.auditing.references import TITLES, References
from ermlab.workflows.auditing.sources import Setup
from ermlab.workflows.options import AuditOptions

_PLAIN = "kernel", "histogram", "constant"
_PAIRS = {"good": "bad", "good_boosted": "bad_boosted"}


def study(
    fit: Fit, references: References, setup: Setup, how: BoundOptions, options: AuditOptions
) -> TwinStudy:
    """Bound the RMSE or the error rate of the twins, and of any models with training-only bounds.

    The audited model and plain references stand beside them. Without either, the table is empty.
    """
    if not options.twins and setup.ranged is None:
        return TwinStudy()
    split, held_out = setup.split, setup.held_out
    name = "rmse" if split.task.is_regression else "zero_one"
    metric = make_metric(name, y_range=options.y_range)
    # Each model's description, and its predictions for the training and the held-out rows.
    rows = {fit.kind: (fit.description, fit.on_training, fit.on_held_out)}
    for kind in (*(TWINS if options.twins else ()), *(_PLAIN if options.rivals else ())):
        predicted = references.on_training(kind), references.on_held_out(kind)
        rows.setdefault(kind, (references.describe(kind), *predicted))

    checks, files = {}, {}
    first = split.first_folds()  # Only the first fold's twins become networks.
    for kind in TWINS if options.twins else ():
        file = f"{kind}.safetensors" if options.include_rows else None
        rng = np.random.default_rng(setup.seeds.twins)
        net, check = networks.build_and_check(references.fitted(kind), file, first, rng)
        checks[kind] = replace(check, certified=check.certified and split.folds is None)
        if file is not None:
            files[file] = serialize(net, split.train.schema)
        if checks[kind].certified:
            of_network = Predictions(TITLES[kind], networks.predictions(net, split.X_test))
            rows[kind] = *rows[kind][:2], of_network

    certificates = {}
    if setup.ranged is not None:
        found = setup.ranged.certify(split, options.y_range, how.delta, setup.seeds.twins)
        for kind, on_training, on_held_out, certificate in found:
            certificates[kind] = certificate
            both = (Predictions(TITLES[kind], values) for values in (on_training, on_held_out))
            rows[kind] = training_only.KINDS[kind], next(both), next(both)

    request = Request({name: metric})
    return TwinStudy(
        models={
            kind: ModelScore(
                name=TITLES[kind],
                description=description,
                training=fits.measured(request, split.train.data, trained, held_out).get(
                    name, np.nan
                ),
                certificate=certify_one(held_out, metric, tested, how),
                is_rmse=split.task.is_regression,
            )
            for kind, (description, trained, tested) in rows.items()
        },
        gaps={
            good: certify_one(held_out, metric, rows[bad][2], how, minus=rows[good][2])
            for good, bad in (_PAIRS.items() if options.twins else ())
        },
        training_only=certificates,
        networks=checks,
        files=files,
        view=_view(references) if options.twins and options.include_rows else None,
        findings=list(_findings(checks["good"], references)) if options.twins else [],
    )


def _view(references: References) -> TwinsView:
    """Return the twins along the feature that says most about the training labels."""
    good, bad = references.fitted("good"), references.fitted("bad")
    split = references.split.first_folds()
    train, feature = split.train, split.telling_input
    y_label = train.schema.target
    if not train.task.is_regression:
        y_label = f"probability of {y_label} = {good.classes_[-1]}"
    view = view_twins(good, bad, train.X, train.y, feature, split.X_test)
    return replace(view, x_label=split.input_names[feature], y_label=y_label)


def _findings(check: NetworkCheck, references: References) -> Iterator[Finding]:
    """Yield what limits the lesson of the twins."""
    for caveat in references.caveats("good"):
        yield Finding("weak_twins", f"{caveat} So compare the boosted twins, and not its own.")
    if check.spikes < check.twin_spikes:
        sample = "sample" if references.split.is_backtest else "random sample"
        yield Finding(
            "sampled",
            f"To stay small, the networks have spikes on a {sample} of {check.spikes:,} of "
            f"the {check.twin_spikes:,} training inputs, and fit only those exactly. The errors "
            "are the whole twins'. ermlab fit saves a whole one.",
        )
