"""The twins' sections of an audit's report."""

import math
from collections.abc import Iterator

from ermlab.bounds.rounding import root_up
from ermlab.certificates.sentences import footnotes
from ermlab.core import text
from ermlab.reports import wording
from ermlab.reports.blocks import Block, Facts, Pictures, Table, Text
from ermlab.reports.results import Result, TwinStudy


def lesson(result: Result) -> Iterator[Block]:
    """Yield the table in which equal training errors stand beside opposite true errors."""
    study = result.twins
    if not study.models:
        return
    scores = list(study.models.values())
    unit = "RMSE" if scores[0].is_rmse else "error rate"
    if study.networks:
        yield Text(_on_twins(result, unit))
    found = [score.certificate for score in scores]
    rows = [
        [score.name, text.number(score.training), text.number(c.empirical), *wording.ends(c)]
        for score, c in zip(scores, found, strict=True)
    ]
    scale = max((c.upper for c in found if math.isfinite(c.upper)), default=0) or 1
    bars = [((c.lower or 0) / scale, c.empirical / scale, min(c.upper / scale, 1)) for c in found]
    yield Table([unit, "training", "held-out", "at least", "at most"], rows, bars)
    if notes := footnotes(found):
        yield Text(" ".join(notes), "soft")
    if study.training_only:
        yield from _training_only(result, unit)
    if study.networks:
        yield Text(
            "The saved networks contain the training table, and the page shows a few of its rows. "
            "Share them only as you would share the table.",
            "soft",
        )
    for name, check in study.networks.items():
        if not check.passed:
            yield Text(f"The network of {name} differs from its estimator on some rows.", "serious")


def details(result: Result) -> Iterator[Block]:
    """Yield what each model is, the twins' picture, and the check of their networks."""
    study = result.twins
    if study.models:
        yield Facts([(score.name, score.description) for score in study.models.values()])
    if (view := study.view) is None:
        return

    def draw() -> Iterator[tuple[str, str]]:
        from ermlab.reports import drawing  # Only a page needs Matplotlib.

        return drawing.of_twins(view)

    yield Pictures(draw)
    whose = "the networks' own" if study.networks["good"].certified else "the estimators'"
    yield Text(
        "Each twin is a ReLU network with two hidden layers, built without gradient descent as by "
        "Mücke and Steinwart, Empirical Risk Minimization in the Interpolating Regime with "
        f"Application to Neural Network Learning. The held-out errors above are {whose}. The "
        "training errors are the estimators', since a network rounds its outputs to a fine grid. A "
        "forward pass through each network was compared with its estimator on a sample of rows."
    )
    yield _networks(study)


def _on_twins(result: Result, unit: str) -> str:
    study = result.twins
    training = study.models["good"].training
    opening = f"The good and the bad twins all have the same training {unit}: "
    opening += "zero." if training == 0 else f"{text.number(training)}, the least that is possible."
    shown = [good for good, gap in study.gaps.items() if gap.outcome == "worse"]
    good = max(shown or study.gaps, key=lambda good: study.gaps[good].empirical)
    ours, theirs = (study.models[name] for name in (good, good.replace("good", "bad")))
    moral = "A fit to the training rows cannot tell you whether a model generalizes."
    worse = f"the {theirs.name} has {wording.value(theirs.certificate)}. {moral}"
    if shown:
        better = f"the {ours.name} has {wording.value(ours.certificate)}"
        return f"{opening} Yet on held-out rows {better}, and {worse}"
    repeats = 2 * (result.data.repeated_inputs or 0) > (result.data.test_rows or 0)
    why = "most of them repeat training inputs" if repeats else "there is too little to learn from"
    line = f"{opening} The held-out rows do not show the good ones to be better: {why}."
    return f"{line} Yet on them {worse}" if theirs.certificate.is_worse_than(training) else line


def _training_only(result: Result, unit: str) -> Iterator[Block]:
    study, rows = result.twins, []
    for kind, found in study.training_only.items():
        score = study.models[kind]
        upper = root_up(found.upper) if score.is_rmse else found.upper
        verdict = "vacuous" if found.vacuous else "better" if found.beats_constant else "undecided"
        bounds = map(text.upper_bound, (upper, score.certificate.upper))
        rows.append([score.name, *bounds, found.method, verdict])
    ranges = "; ".join(f"{name} in {ends}" for name, ends in result.data.ranges.items())
    classes = "" if result.data.classes is None else "no class can occur that they lack, "
    yield Text(
        "Two models also have an upper bound from their training rows alone, which no twin can "
        f"have. It assumes that those rows are independent draws, {classes}and these ranges were "
        f"known without them: {ranges}. The two use no other columns."
    )
    yield Table([f"{unit} at most", "training-only", "held-out", "method", "vs constant"], rows)


def _networks(study: TwinStudy) -> Table:
    columns = [
        {
            "file": net.file,
            "hidden widths": " and ".join(map("{:,}".format, net.hidden_widths)),
            "stored parameters": f"{net.parameters:,}",
            "parameters if fully connected": f"{net.dense_parameters:,}",
            "arithmetic": net.dtype,
            "step of the output grid": text.number(net.resolution),
            "tolerance": text.number(net.tolerance),
            "exact training rows": f"{net.train_rows_exact} of {net.train_rows_checked}",
            "held-out rows that agree": f"{net.test_rows_matching} of {net.test_rows_checked}",
        }
        for net in study.networks.values()
    ]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    return Table(["network", *(study.models[kind].name for kind in study.networks)], rows)
