"""Items that some models lack, and whether those could change a ranking."""

from collections.abc import Iterator

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Floats
from ermlab.core.findings import Finding, flaw
from ermlab.evaluation.held_out import HeldOut
from ermlab.workflows.ranking.pivot import ModelTable

_FEW_ITEMS = 0.05  # If more lack a score, the worst case would leave little to rank by.


def who_lacks(read: ModelTable) -> str:
    """Name the models that lack most, and their first missing items."""
    counts, said = (read.lacking > 0).sum(axis=0), []
    for j in np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), 3)].tolist():
        where = read.lacking[:, j] > 0
        which = (
            read.table.origin.places(where)
            if read.items is None
            else text.listed([read.items[i] for i in np.flatnonzero(where).tolist()], most=3)
        )
        said.append(f"{text.quoted(read.models[j])} lacks {counts[j]:,} ({which})")
    more = int(np.count_nonzero(counts)) - len(said)
    return "; ".join(said) + f"; and {text.count(more, 'more model')} lack some" * (more > 0) + "."


def extremes(read: ModelTable, held_out: HeldOut) -> tuple[Floats, Floats] | None:
    """Return the least and the most that each model could score on each item, if few lack some."""
    share = (read.lacking > 0).any(axis=1).mean()
    if read.score_range is None or held_out.groups is not None or not 0 < share <= _FEW_ITEMS:
        return None
    scores = np.column_stack([read.table.column(name, "number").values for name in read.models])
    known = np.nan_to_num(scores) * (1 - read.lacking)
    least, most = (
        np.clip(known + end * read.lacking, *read.score_range) for end in read.score_range
    )
    return least, most


def on_missing(read: ModelTable, held_out: HeldOut, *, is_allowed_for: bool) -> Iterator[Finding]:
    """Name the items that some models lack, and count those that lack a truth or every score."""
    if held_out.n_missing:
        message = (
            f"{held_out.truth.name} is missing for {text.count(held_out.n_missing, 'item')}, which "
            "could change the ranking. Fill them in."
        )
        yield flaw("missing_truth", message, held_out.truth.columns, True)
    if not (n_lacked := int((read.lacking > 0).any(axis=1).sum())):
        return
    n_items, n_common = len(read.table), int((read.lacking < 1).all(axis=1).sum())
    message = f"Samples are missing for {n_lacked:,} of {n_items:,} items: {who_lacks(read)} "
    message += f"The values are on the {n_common:,} that every model has. " * (n_common < n_items)
    if is_allowed_for:
        message += "The ranks hold whatever the missing scores."
    else:
        message += "The missing ones could change the ranks. Add them, or leave those models out."
    names = read.items or [read.table.origin.place(row) for row in range(n_items)]
    lacked = {
        model: [names[i] for i in np.flatnonzero(own)[:100].tolist()]
        for model, own in zip(read.models, read.lacking.T, strict=True)
        if own.any()
    }
    yield flaw("missing_items", message, (), not is_allowed_for, items=lacked, common=n_common)
