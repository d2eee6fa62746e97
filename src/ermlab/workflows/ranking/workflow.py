"""`rank`: a sign-off of several models on the same items, with paired tests between them."""

from contextlib import ExitStack
from dataclasses import fields, replace
from typing import Any

import numpy as np

from ermlab.core import text
from ermlab.core.declaring import takes_options
from ermlab.core.errors import InputError
from ermlab.core.options import option
from ermlab.evaluation.figures import Figures
from ermlab.evaluation.standings import rank_models
from ermlab.workflows import history
from ermlab.workflows.options import ColumnOptions, RankOptions, SignOffOptions
from ermlab.workflows.ranking.missing import extremes, on_missing, who_lacks
from ermlab.workflows.ranking.reading import read_models
from ermlab.workflows.results import Ranking
from ermlab.workflows.scored_rows import read_scored, request_of_truths, scored_names
from ermlab.workflows.sign_off import bound_options, signed_off


@takes_options(RankOptions)
def rank(options: RankOptions) -> Ranking:
    """Find the models that may be the best, and an interval for each one's rank.

    `data` is a long table with a `model`, an `item` and a `score` in each row, or a wide one with a
    column of scores or predictions for each model. It may also be a file for each model, such as
    the logs of Inspect or lm-evaluation-harness: as a list, a folder, or a dict by the models'
    names. This is the command ``ermlab rank``, with the same numbers. It returns a `Ranking`.
    """
    for_predictions = {name: getattr(options, name) for name in ("truth", "prediction", "metric")}
    if 0 < len(lacking := [name for name, given in for_predictions.items() if given is None]) < 3:
        raise InputError(
            f"Ranking predictions needs {text.joined(list(map(option, lacking)))} too. For scores, "
            f"pass {option('score')} in place of {text.joined(list(map(option, for_predictions)))}."
        )
    shared = {field.name: getattr(options, field.name) for field in fields(ColumnOptions)}
    asked = SignOffOptions(**shared, metrics=options.metric, slices=False)
    scored_names(asked)
    how, request = bound_options(asked), None if options.truth is None else request_of_truths(asked)
    if request is not None and len(request.metrics) > 1:
        raise InputError(f"A ranking is by one metric; got {', '.join(request.metrics)}.")

    read = read_models(options)
    if not (is_common := (read.lacking < 1).all(axis=1)).any():
        raise InputError(
            f"No item has a value for every model. {who_lacks(read)} Rank models that were run "
            "on the same items. Logs count as such only if their questions are the same too; to "
            f"pair them by a column alone, name it in {option('item')}."
        )
    if read.truth is None:
        asked = replace(asked, score=read.models, score_range=read.score_range)
    else:
        asked = replace(asked, truth=read.truth, prediction=read.models)
    scored = read_scored(read.table.take(np.flatnonzero(is_common)), asked, request)
    if len(scored.models) < 2:
        raise InputError(f"An interval takes two columns. Rank by another {option('metric')}.")
    (metric,) = scored.request.metrics.values()
    worst_case = extremes(read, scored.held_out)
    standings = rank_models(scored.held_out, scored.models, metric, how, worst_case)
    findings = on_missing(read, scored.held_out, is_allowed_for=worst_case is not None)

    by_name = {model.name: model for model in scored.models}
    scored = replace(
        scored,
        models=[by_name[model.name] for model in standings.models],
        table=scored.table.noting(*findings),
    )
    result = signed_off(scored, how, history.Log(None, ExitStack()), "rank", options)
    proved = standings.proved and all(entry.certificate.proved for entry in result.entries)
    own: dict[str, Any] = {"standings": replace(standings, proved=proved), "figures": Figures()}
    own["input_files"] = *result.input_files, *read.files
    return Ranking(**vars(result) | own)
