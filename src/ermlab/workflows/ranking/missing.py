"""Items that some models lack, and whether those could change a ranking."""

from collections.abc import Iterator

import numpy as np

from ermlab.bounds.unbounded import mean_upper_below
from ermlab.core import text
from ermlab.core.findings import Finding, flaw
from ermlab.evaluation.standings import Standings
from ermlab.workflows.ranking.pivot import ModelTable

_FEW_ITEMS = 0.05  # The share that may be left out, if the best models do not depend on them.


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


def on_missing(
    read: ModelTable, standings: Standings, delta: float, has_units: bool
) -> Iterator[Finding]:
    """Name the items that some models lack. It is serious if they could change the answer."""
    if not (is_lacked := (read.lacking > 0).any(axis=1)).any():
        return
    n_items, n_common = len(read.table), int((read.lacking < 1).all(axis=1).sum())
    is_harmless = is_lacked.mean() <= _FEW_ITEMS and not has_units
    is_harmless = is_harmless and _is_best_anyway(read, standings, delta)
    message = (
        f"Values are missing for {is_lacked.sum():,} of {n_items:,} items: {who_lacks(read)} The "
        f"ranking is on the {n_common:,} items that every model has. "
    )
    if is_harmless:
        message += "No other model could be the best, whatever the missing scores."
    else:
        message += "The missing values could change it. Add them, or leave those models out."
    names = read.items or [read.table.origin.place(row) for row in range(n_items)]
    lacked = {
        model: [names[i] for i in np.flatnonzero(own)[:100].tolist()]
        for model, own in zip(read.models, read.lacking.T, strict=True)
        if own.any()
    }
    yield flaw("missing_items", message, (), not is_harmless, items=lacked, common=n_common)


def _is_best_anyway(read: ModelTable, standings: Standings, delta: float) -> bool:
    """Return whether each beaten model stays so, if it aces what it lacks and its rivals fail."""
    if read.truth is not None or read.score_range is None:
        return False
    low, high = read.score_range
    scores = np.column_stack([read.table.column(name, "number").values for name in read.models])
    known = np.nan_to_num(scores) * (1 - read.lacking)
    least, most = known + low * read.lacking, known + high * read.lacking
    rival, level = least[:, least.mean(axis=0).argmax()], delta / (len(read.models) - 1)
    beaten = (read.models.index(m.name) for m in standings.models if not m.may_be_best)
    return all(mean_upper_below(most[:, j] - rival, high - low, level) < 0 for j in beaten)
