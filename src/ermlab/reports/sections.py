"""A result as one list of sections, which a sign-off and an audit share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ermlab.core import text
from ermlab.core.findings import SLIPS
from ermlab.evaluation.gaps import SELECTION_RATE
from ermlab.evaluation.outcomes import Entry
from ermlab.reports import bars, details, ranking, record, slices, twins, verdict, wording
from ermlab.reports.blocks import Bars, Block, Pictures, Section, Table, Text
from ermlab.reports.results import Result

_LEANS = 0.05  # The least share of an input that the verdict names.
_MOST_TIMELINES = 4
_MOST_NAMED_COLUMNS = 3
_BESIDE_THE_VERDICT = *SLIPS, "missing_items", "same_name"

Parts = list[tuple[str, Iterable[Block]]]


def sections(result: Result) -> list[Section]:
    """Return the sections that have anything to say, the most important first."""
    shown, folded = _of_sign_off(result) if result.standings is None else _of_ranking(result)
    folded += [
        ("Methods and assumptions", details.methods(result)),
        ("Record", details.of_run(result)),
    ]
    every = [Section(title, list(blocks)) for title, blocks in [("", _verdict(result)), *shown]]
    every += [Section(title, list(blocks), is_folded=True) for title, blocks in folded]
    return [section for section in every if section.blocks]


def _of_ranking(result: Result) -> tuple[Parts, Parts]:
    assert result.standings is not None
    shown: Parts = [
        ("Ranks", ranking.leaderboard(result, result.standings)),
        ("Which pairs are decided", ranking.pairs(result.standings)),
    ]
    return shown, [("Checks and notes", details.notes(result))]


def _of_sign_off(result: Result) -> tuple[Parts, Parts]:
    """Return the parts that are shown and those that are folded, also for an audit."""
    first_segments, other_segments = _by_segment(result)
    decisive = [("Requirements", _requirements(result)), ("Over time", _over_time(result))]
    shifts = [("How the inputs moved", slices.input_shifts(result))]
    shown: Parts = [
        *(reversed(decisive) if result.alarms else decisive),
        ("Gaps between segments", _gaps(result)),
        (f"By {wording.columns(result)}, worst first", _segments(result, first_segments)),
        ("On all test rows", _on_all_rows(result, differences=False)),
        (
            f"Differences from the incumbent, {result.against}",
            _on_all_rows(result, differences=True),
        ),
        ("What the model leans on", details.reliance(result)),
        ("Weak slices", slices.weak_slices(result)),
        *shifts * slices.has_shift(result),
        ("Why a training error proves nothing", twins.lesson(result)),
        (f"Where {result.entries[0].prediction} errs", _errors(result)),
    ]
    folded: Parts = [
        (f"Other metrics by {wording.columns(result)}", _segments(result, other_segments)),
        ("Checks and notes", [*details.notes(result), *slices.none_found(result)]),
        *shifts * (not slices.has_shift(result)),
        ("Rivals", details.rivals(result)),
        ("Training against test rows", details.training(result)),
        ("The twins in detail", twins.details(result)),
        ("How the table was read", details.columns(result)),
    ]
    return shown, folded


def _verdict(result: Result) -> Iterator[Block]:
    yield verdict.verdict(result)
    yield from (
        Text(finding.message, "serious") for finding in result.findings if finding.is_serious
    )
    notes = (finding for finding in result.findings if not finding.is_serious)
    yield from (
        Text(note.message)
        for note in notes
        if note.kind in _BESIDE_THE_VERDICT and not note.accepted
    )
    if accepted := [finding.kind for finding in result.findings if finding.accepted]:
        yield Text(f"Accepted as false alarms: {text.joined(list(dict.fromkeys(accepted)))}.")
    if not result.is_in_doubt:
        yield from map(Text, [*verdict.comparisons(result), *slices.in_short(result)])
    yield from map(Text, verdict.on_scores(result))
    if result.standings is not None:
        yield from map(Text, ranking.remarks(result.standings))
    if leaders := [one.column for one in result.reliance[:3] if one.share >= _LEANS]:
        yield Text(f"The model leans most on {text.listed(leaders)}.")
    if result.data.folds:
        yield Text(
            f"Each interval is approximate, and about the mean over the {result.data.folds} folds' "
            "models: it judges the way of fitting, not one fitted model."
        )
    if reuse := record.reuse(result):
        yield Text(reuse)


def _requirements(result: Result) -> Iterator[Block]:
    """Yield one bar for each requirement: that of the segment, class or candidate that decides."""
    rows = []
    for entry, decided in wording.weakest(result):
        name = wording.subject(result, entry, as_difference=True)
        rows.append(bars.of_entry(result, entry, name, only=decided))
    if rows:
        yield Bars(("requirement", "value"), rows)


def _on_all_rows(result: Result, *, differences: bool) -> Iterator[Block]:
    deciding = [entry for entry, _ in wording.weakest(result)]
    by_metric, rows = defaultdict(list), []
    for entry in result.entries:
        is_shown = any(entry is other for other in deciding)
        if entry.by is None and entry.certificate.is_difference == differences and not is_shown:
            by_metric[entry.metric.partition("[")[0]].append(entry)
    for entries in by_metric.values():
        if entries[0].of_class is not None:
            entries.sort(key=bars.worst_first)
        rows += bars.on_one_scale(
            [bars.of_entry(result, e, wording.subject(result, e)) for e in entries]
        )
    if rows:
        yield Bars(("metric", "difference" if differences else "value"), rows)


def _gaps(result: Result) -> Iterator[Block]:
    """Yield the gaps and ratios that no requirement has shown, those of selection rates first."""
    deciding = [entry for entry, _ in wording.weakest(result)]
    entries = [e for e in (*result.entries, *result.added) if not any(e is d for d in deciding)]
    rows = [
        bars.of_entry(result, entry, wording.subject(result, entry))
        for entry in sorted(entries, key=lambda entry: not _is_selection_rate(entry))
        if entry.gap
    ]
    if rows:
        yield Bars(("metric", "value"), rows)


def _is_selection_rate(entry: Entry) -> bool:
    return entry.metric.startswith(SELECTION_RATE)


def _by_segment(result: Result) -> tuple[list[list[Entry]], list[list[Entry]]]:
    """Return each column's entries for each metric: those to show first, and the rest.

    First are the metrics with a requirement, or else the first one, and then a selection rate.
    """
    by_metric = defaultdict(list)
    for entry in (*result.entries, *result.added):
        if entry.segment is not None:
            by_metric[entry.prediction, entry.metric, entry.by].append(entry)
    groups = [sorted(entries, key=bars.worst_first) for entries in by_metric.values()]
    required = [group for group in groups if any(entry.decisions for entry in group)]
    first = sorted(required, key=lambda group: bars.worst_first(group[0])[:2])
    rates = [group for group in groups if _is_selection_rate(group[0])]
    for some in ([] if required else groups, rates):
        lead = [(group[0].prediction, group[0].metric) for group in some[:1]]
        same = (group for group in some if (group[0].prediction, group[0].metric) in lead)
        first += [group for group in same if not any(group is shown for shown in first)]
    return first, [group for group in groups if not any(group is shown for shown in first)]


def _segments(result: Result, groups: Sequence[Sequence[Entry]]) -> Iterator[Block]:
    for entries in groups:
        name = wording.subject(result, replace(entries[0], segment=None), as_difference=True)
        rows = [bars.of_entry(result, entry, str(entry.segment)) for entry in entries]
        by = str(entries[0].by)
        caption = name if by == result.data.by else f"{name} by {by}"
        yield Bars((by, name), bars.on_one_scale(rows), caption=caption)


def _over_time(result: Result) -> Iterator[Block]:
    """Yield the metrics that raised an alarm, and then the required ones, or else the first."""
    entries = [entry for entry in result.entries if entry.periods[1:]]
    required = [entry for entry in entries if entry.decisions]
    required.sort(key=lambda entry: not any(period.has_alarm for period in entry.periods))
    for entry in required[:_MOST_TIMELINES] or entries[:1]:
        yield bars.periods(result, entry)
    if result.data.time and result.decisions and not result.alarms:
        yield Text("No requirement raised an alarm, in any segment.")


def _errors(result: Result) -> Iterator[Block]:
    figures = result.figures
    if figures.confusion is not None:
        names, counts = figures.confusion
        headers = names
        if len(names) > _MOST_NAMED_COLUMNS:
            headers = [f"({k})" for k in range(1, len(names) + 1)]
            names = [f"{number} {name}" for number, name in zip(headers, names, strict=True)]
        cells = [[_cell(n, counts.sum(), figures.is_weighted) for n in row] for row in counts]
        rows = [[name, *row] for name, row in zip(names, cells, strict=True)]
        yield Table(["true ↓, predicted →", *headers], rows, is_matrix=True)
        if figures.is_weighted:
            yield Text("The matrix is weighted: each cell is a percentage of all weight.", "soft")

    def draw() -> Iterator[tuple[str, str]]:
        from ermlab.reports import drawing  # Only a page needs Matplotlib.

        return drawing.of_model(result)

    if result.profile or figures.curves or figures.calibration or figures.errors or figures.points:
        yield Pictures(draw)


def _cell(n: float, total: float, is_weighted: bool) -> str:
    """Return a count or a percentage in at most five characters, so that ten fit a phone."""
    if not is_weighted:
        return f"{n:,.0f}" if n < 10_000 else f"{n / 1000:.0f}k"
    percent = 100 * n / total
    return "<.001" if 0 < percent < 0.001 else f"{round(percent, 3):.3g}"
