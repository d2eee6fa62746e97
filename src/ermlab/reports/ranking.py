"""What a report says of a ranking."""

from collections.abc import Iterator
from dataclasses import replace

from ermlab.core import text
from ermlab.core.options import option
from ermlab.evaluation.standings import ModelRank, Standings
from ermlab.reports import bars, wording
from ermlab.reports.blocks import Bars, Block, Pictures, Text, Verdict
from ermlab.reports.results import Result

_NAMED = 3


def verdict(result: Result, standings: Standings) -> Verdict:
    """Return which models may be the best, and what would narrow that."""
    first, second = standings.models[:2]
    best, entry = [model.name for model in standings.models if model.may_be_best], result.entries[0]
    found, k = entry.certificate, len(standings.models)
    value = f"{wording.label(entry)} is {wording.digits(entry).interval()}"
    hedge = "" if standings.proved else " The tests are approximate."
    if found.approximation == "no_range":
        needed = option("y_range" if result.data.target else "score_range")
        hedge = f" Without {needed}, the tests are approximate."
    if len(best) == 1:
        reason = f"It beats {second.name if k == 2 else 'every other model'}, and its {value}."
        advice = f"Confirm that these {wording.units(result)}s are like the cases to come."
        outcome = f"{first.name} is {'' if standings.proved else 'probably '}the best"
        return Verdict("passed", outcome, reason + hedge, advice)
    rivals = (
        best[1:] if len(best) <= _NAMED + 2 else [*best[1:_NAMED], f"{len(best) - _NAMED} more"]
    )
    place = "ties for the lead" if first.value == second.value else "leads"
    reason = f"{first.name} {place}: its {value}. It is not shown to beat {text.joined(rivals)}."
    advice = "The first two tie on these items, so choose between them by cost or speed."
    if standings.n_needed is not None:
        advice = (
            f"About {text.count(standings.n_needed, wording.units(result))} in place of "
            f"{found.n:,} would separate it from {second.name}, if they measured the same."
        )
    elif first.value != second.value:
        advice = "Test on more items, or choose among these models by cost or speed."
    return Verdict("open", f"{len(best)} of {k} models may be the best", reason + hedge, advice)


def remarks(standings: Standings) -> Iterator[str]:
    if any(model.best_rank == 1 and not model.may_be_best for model in standings.models):
        yield "Ranks take stricter tests, so a beaten model's range can start at 1."


def leaderboard(result: Result, standings: Standings) -> Iterator[Block]:
    """Yield each model's interval and ranks, from the best as measured."""
    rows, place = [], wording.digits(result.entries[0]).place
    for model, entry in zip(standings.models, result.entries, strict=True):
        own = wording.digits(entry)
        written = replace(own, place=min(own.place, place))
        bar = bars.of_certificate(model.name, written, [], _ranks(model))
        said = "in doubt" if result.is_in_doubt else "may be best" * model.may_be_best
        rows.append(replace(bar, verdict=said, tone="open" if said else ""))
    if not result.is_in_doubt and sum(model.may_be_best for model in standings.models) == 1:
        rows[0] = replace(rows[0], verdict="best", tone="passed")
    label = wording.label(result.entries[0])
    yield Bars(("model", label), bars.on_one_scale(rows), wording.capitalized(label), "rank")
    sure = text.confidence(result.delta)
    yield Text(
        f"The best model is among those marked, with probability {sure}. Separately, all ranks "
        f"lie in their ranges at once with probability {sure}. The tests are paired, and can "
        "separate models whose bars overlap.",
        "soft",
    )


def pairs(standings: Standings) -> Iterator[Block]:
    def draw() -> Iterator[tuple[str, str]]:
        from ermlab.reports import drawing  # Only a page needs Matplotlib.

        yield drawing.of_pairs(standings)

    yield Pictures(draw, is_wide=True)


def _ranks(model: ModelRank) -> str:
    is_known = model.best_rank == model.worst_rank
    return f"rank {model.best_rank}" + f" to {model.worst_rank}" * (not is_known)
