"""The logs of Inspect and of lm-evaluation-harness, as a row for each scored sample."""

import hashlib
import json
import math
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import IO, Any

from ermlab.core import text
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.tables.grid import EvalLog, Grid, Source
from ermlab.tables.readers.typed import read_records

# Inspect's grades: correct, partly correct, incorrect, and no answer.
GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
# The harness's metrics that are a share by their definition.
_SHARES = re.compile(r"(acc|exact_match|em)(_norm)?|prompt_level_\w+_acc|pass(@|_at_)\d+")
_HARNESS_TEXTS = {"doc", "target", "arguments", "resps", "filtered_resps"}
_HARNESS_KEYS = {"doc_id", "filter", "metrics", "doc_hash", "prompt_hash", "target_hash"}
_HARNESS_FILE = re.compile(r"samples_(.+?)(_\d{4}-\d\d-\d\dT.*)?\.jsonl.*")

Records = Iterator[tuple[int, dict[str, Any]]]


def read_inspect(file: IO[bytes], source: Source, *, is_archive: bool) -> Grid:
    """Read an .eval or a .json log. Each scorer, or each key of its values, becomes a column."""
    try:
        header, samples = _from_archive(file) if is_archive else _from_json(file)
        run, scored = header["eval"], dict[str, bool]()
        rows = [_inspect_row(sample, run, scored) for sample in samples]
        findings = list(_on_inspect_run(header, rows, source))
        reducers = (run.get("config") or {}).get("epochs_reducer") or ["mean"]
        if "mean" not in reducers and scored:
            rows = _reduced(rows, header.get("reductions") or (), reducers[0], scored)
            message = f"As in {source}, each sample's epochs are reduced by {reducers[0]!r}."
            findings.append(Finding("file_format", message))
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{source} cannot be read as a log of Inspect ({type(error).__name__}: {error}). Give "
            "one whole log, as Inspect wrote it, or save the scores as CSV."
        ) from None
    if not scored:
        raise InputError(f"{source} holds no scored samples. Score it with inspect score.")
    graded = [name for name, are_grades in scored.items() if are_grades]
    log = EvalLog("id", list(scored), graded, run["model"], run["task"])
    source = replace(source.noting(*findings), form="a log of Inspect", log=log)
    rows.sort(key=lambda row: (text.natural_order(str(row["id"])), row["epoch"]))
    forms = "score_{}", "scores.{}", "scores.{}.value"  # As Inspect's own frames and logs have it.
    aliases = {form.format(name): name for name in scored for form in forms}
    return replace(read_records(enumerate(rows, 1), source), aliases=aliases)


def _from_archive(file: IO[bytes]) -> tuple[Any, Iterable[Any]]:
    """Return the header and the samples. A run that was killed has no summary of either."""
    if sys.version_info >= (3, 14):
        from zipfile import ZipFile
    else:
        from backports.zstd.zipfile import ZipFile

    archive = ZipFile(file)
    names = dict.fromkeys(archive.namelist())
    header = "header.json" if "header.json" in names else "_journal/start.json"
    if min(member.header_offset for member in archive.infolist()):
        raise ValueError("it is several files in one")
    samples = (json.loads(archive.read(name)) for name in names if name.startswith("samples/"))
    reductions = json.loads(archive.read("reductions.json")) if "reductions.json" in names else None
    return json.loads(archive.read(header)) | {"reductions": reductions}, samples


def _from_json(file: IO[bytes]) -> tuple[Any, Iterable[Any]]:
    log = json.load(file)
    return log, log.get("samples") or ()


def _inspect_row(sample: Any, run: Any, scored: dict[str, bool]) -> dict[str, Any]:
    """Return a sample's row, and note in `scored` whether each column holds only grades."""
    row = {"id": sample["id"], "epoch": sample["epoch"]}
    for scorer, score in (sample.get("scores") or {}).items():
        for name, value, is_grade in _values(scorer, score["value"]):
            row[name], scored[name] = value, scored.get(name, True) and is_grade
    asked = sample.get("input")  # Each message of a chat has an id of its own.
    asked = [message.get("content") for message in asked] if isinstance(asked, list) else asked
    question = hashlib.sha256(json.dumps(asked).encode()).hexdigest()
    about = {"model": run["model"], "task": run["task"], "metadata": sample.get("metadata")}
    return about | {"doc_hash": question} | row


def _reduced(rows: list[Any], reductions: Any, reducer: str, scored: dict[str, bool]) -> list[Any]:
    """Return a row for each sample, with the log's own reduction if every epoch has a score."""
    items, lacking = dict[Any, Any](), set[tuple[Any, str]]()
    for row in rows:
        items.setdefault(row["id"], {k: v for k, v in row.items() if k not in scored})
        lacking |= {(row["id"], name) for name in scored if name not in row}
    for reduction in (one for one in reductions if one.get("reducer") == reducer):
        for score in reduction["samples"]:
            for name, value, _ in _values(reduction["scorer"], score["value"]):
                if (score["sample_id"], name) not in lacking:
                    items[score["sample_id"]][name] = value
    for name in scored:  # A reducer of the user's own may leave the range of the grades.
        if not (values := [item[name] for item in items.values() if name in item]):
            raise ValueError(f"it lacks the scores as reduced by {reducer}")
        scored[name] &= all(0 <= value <= 1 for value in values)
    return list(items.values())


def _values(scorer: str, value: Any) -> Iterator[tuple[str, Any, bool]]:
    """Yield each column of a score that is not unscored, its number, and whether it is a grade."""
    parts = {f"{scorer}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {}
    for name, part in (parts or {scorer: value}).items():
        if not (part is None or (isinstance(part, float) and math.isnan(part))):
            grade = GRADES.get(str(part), WORDS.get(str(part).lower()))
            name = f"score_{name}" if name in ("id", "epoch") else name
            yield name, part if grade is None else grade, grade is not None


def _on_inspect_run(header: Any, rows: list[Any], source: Source) -> Iterator[Finding]:
    run, status = header["eval"], header.get("status", "started")
    config, ids = run.get("config") or {}, (run.get("dataset") or {}).get("sample_ids")
    planned = len(ids) * (config.get("epochs") or 1) if ids else None
    planned = (header.get("results") or {}).get("total_samples") or planned
    if status != "success" and (planned is None or len(rows) < planned):
        message = (
            f"The run in {source} has the status {status!r}, with {len(rows):,} of "
            f"{planned or 'its'} samples. The quick ones may be the easy ones. Finish it with "
            "inspect eval-retry."
        )
        yield Finding("missing_items", message, severity="serious")
    dataset, n_run = run.get("dataset") or {}, len({row["id"] for row in rows})
    is_random = (dataset.get("shuffled") or config.get("sample_shuffle")) and config.get("limit")
    is_cut = (config.get("limit") or config.get("sample_id")) and not is_random
    if is_cut and n_run < (dataset.get("samples") or 0):
        message = (
            f"{source} has {n_run:,} of the task's {dataset['samples']:,} samples, which were not "
            "drawn at random. Run them all, or shuffle them before the limit."
        )
        yield Finding("missing_items", message, severity="serious")


def is_harness_sample(record: dict[str, Any]) -> bool:
    return {"doc_id", "filtered_resps"} <= record.keys()


def read_harness(records: Records, first: dict[str, Any], source: Source) -> Grid:
    """Read samples_*.jsonl, without the prompts and answers, unless an option names them."""
    seen, wanted = Counter[str](), {name.partition(".")[0] for name in source.wanted}

    def rows() -> Records:
        for line, record in records:
            seen[doc := str([record.get("doc_id"), record.get("doc_hash")])] += 1
            record.setdefault("filter", str(seen[doc]))  # Older versions do not name it.
            yield (
                line,
                {k: v for k, v in record.items() if k not in _HARNESS_TEXTS - {"doc", *wanted}},
            )

    scores = [name for name in first if name not in _HARNESS_KEYS | _HARNESS_TEXTS]
    path = PurePath(source.location)
    task = (named := _HARNESS_FILE.fullmatch(path.name)) and named[1]
    shares = list(filter(_SHARES.fullmatch, scores))
    log = EvalLog("doc_id", scores, shares, path.parent.name or None, task, filters="filter")
    grid = read_records(rows(), replace(source, form="samples of lm-evaluation-harness", log=log))
    if len(seen) > grid.columns["doc_id"].n_unique():  # Several tasks each count from 0.
        grid = replace(grid, source=replace(grid.source, log=replace(log, item="doc_hash")))
    return grid
