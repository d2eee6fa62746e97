"""`rank`: a sign-off of several models on the same items, with paired tests between them."""

from contextlib import ExitStack
from dataclasses import fields, replace
from typing import Any

import numpy as np

from ermlab.core.declaring import takes_options
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.options import option
from ermlab.evaluation.figures import Figures
from ermlab.evaluation.standings import rank_models
from ermlab.tables.table import Table
from ermlab.workflows import history
from ermlab.workflows.options import ColumnOptions, RankOptions, SignOffOptions
from ermlab.workflows.ranking.missing import on_missing, who_lacks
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
    if (options.truth is None) != (options.metric is None):
        raise InputError(
            f"Rank by {option('score')} alone, or by {option('truth')}, {option('prediction')} and "
            f"a {option('metric')} such as accuracy or rmse."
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
            f"on the same items, and check that {option('item')} names those alike."
        )
    if read.truth is None:
        asked = replace(asked, score=read.models, score_range=read.score_range)
    else:
        asked = replace(asked, truth=read.truth, prediction=read.models)
    scored = read_scored(read.table.take(np.flatnonzero(is_common)), asked, request)
    if len(scored.models) < 2:
        raise InputError(f"An interval takes two columns. Rank by another {option('metric')}.")
    (metric,) = scored.request.metrics.values()
    standings = rank_models(scored.held_out, scored.models, metric, how)

    by_name = {model.name: model for model in scored.models}
    has_units = scored.held_out.groups is not None
    scored = replace(
        scored,
        models=[by_name[model.name] for model in standings.models],
        table=_noting(scored.table, *on_missing(read, standings, how.delta, has_units)),
    )
    result = signed_off(scored, how, history.Log(None, ExitStack()), "rank", options)
    proved = standings.proved and all(entry.certificate.proved for entry in result.entries)
    own: dict[str, Any] = {"standings": replace(standings, proved=proved), "figures": Figures()}
    own["input_files"] = *result.input_files, *read.files
    return Ranking(**vars(result) | own)


def _noting(table: Table, *findings: Finding) -> Table:
    return replace(table, grid=replace(table.grid, source=table.grid.source.noting(*findings)))
