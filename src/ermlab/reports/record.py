"""A result's record in words: what someone who finds it in a file needs to trace and repeat it."""

from collections.abc import Iterator

from ermlab.core import text
from ermlab.reports.results import ModelRecord, Result

_SEED_SOURCES = {"given": "as given", "table": "derived from the table's values"}


def facts(result: Result) -> list[tuple[str, str]]:
    """Return each fact of the record beside its name. The command is not among them."""
    record, data = result.record, result.data
    period = record.period and f"{record.period.first} to {record.period.last}"
    methods = dict.fromkeys(found.method for found in result.metrics.values())
    source = record.seed_source and f"{result.seed}, {_SEED_SOURCES[record.seed_source]}"
    found = [
        ("date", result.date),
        ("title", result.title),
        ("author", result.author),
        *(fact for model in record.models for fact in _of_model(model)),
        ("table", data.table),
        ("table's SHA-256", data.sha256),
        ("joined table's SHA-256", data.joined_sha256),
        ("held-out table", data.test_table),
        ("held-out table's SHA-256", data.test_sha256),
        ("period tested", period),
        ("method", ", ".join(methods)),
        ("delta", f"{text.number(result.delta)} for each bound"),
        ("history", record.history and f"{record.history.file}. {reuse(result)}"),
        ("seed", source or "none is needed"),
        ("versions", ", ".join(f"{name} {number}" for name, number in record.versions.items())),
    ]
    return [(name, value) for name, value in found if value]


def reuse(result: Result) -> str | None:
    """Return a sentence on how often the test set was used, if the run keeps a history."""
    if (history := result.record.history) is None:
        return None
    return (
        f"This is model {history.number} on this test set, so its bounds use "
        f"{text.confidence(result.delta)} confidence."
    )


def _of_model(model: ModelRecord) -> Iterator[tuple[str, str | None]]:
    yield model.role, model.name
    yield f"{model.role}'s file", model.file
    yield f"{model.role}'s SHA-256", model.sha256
    yield f"{model.role}'s fitted state", model.state and f"hash {model.state}"
    yield f"{model.role}'s parameters", model.parameters
    yield f"{model.role}'s predictions", f"hash {model.predictions}"
