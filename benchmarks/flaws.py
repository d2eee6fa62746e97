"""Flaws of a test, planted in a real table. The target is the column "y"."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Case:
    """A table to audit, perhaps a test table, and `fresh` rows that show the honest error.

    Without fresh rows, the honest error is that of a model which lacks the columns "extra...".
    With `has_seen_test`, the model comes fitted on both tables.
    """

    data: pl.DataFrame
    test: pl.DataFrame | None = None
    fresh: pl.DataFrame | None = None
    has_seen_test: bool = False


Rng = np.random.Generator
Plant = Callable[[pl.DataFrame, Rng], Case]
ROWS = 1500


def has_classes(table: pl.DataFrame) -> bool:
    return table["y"].dtype == pl.String


def target_numbers(table: pl.DataFrame) -> np.ndarray:
    y = table["y"].to_numpy()
    return np.unique(y, return_inverse=True)[1].astype(float) if has_classes(table) else y


def numeric_inputs(table: pl.DataFrame) -> list[str]:
    return [name for name, kind in table.schema.items() if kind.is_numeric() and name != "y"]


def jittered(table: pl.DataFrame, size: float, rng: Rng) -> pl.DataFrame:
    """Add noise of `size` standard deviations to each numeric input."""
    return table.with_columns(
        table[name] + size * table[name].std() * rng.normal(size=len(table))
        for name in numeric_inputs(table)
    )


def shuffled(table: pl.DataFrame, rng: Rng) -> pl.DataFrame:
    return table[rng.permutation(len(table))]


def parts(table: pl.DataFrame, n: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return at most n rows to plant a flaw in, and fresh ones."""
    n = min(n, int(0.7 * len(table)))
    return table[:n], table[n : n + ROWS]


def with_effect(table: pl.DataFrame, effect: np.ndarray, strength: float, rng: Rng) -> pl.DataFrame:
    """Add a standard normal effect to the target, or let it decide a share of the classes."""
    y = table["y"].to_numpy()
    if not has_classes(table):
        return table.with_columns(y=y + strength * y.std() * effect)
    classes = np.unique(y)
    decided = classes[effect.argsort().argsort() * len(classes) // len(y)]
    return table.with_columns(y=np.where(rng.random(len(y)) < strength, decided, y).astype(str))


def leak(how: str, strength: float, table: pl.DataFrame, rng: Rng) -> Case:
    table = table[:ROWS]
    y, n = target_numbers(table), len(table)
    is_spoiled = rng.random(n) < strength
    if how == "noisy":
        extra = 3 * (y + strength * y.std() * rng.normal(size=n)) + 7
    elif how == "partly wrong":
        extra = np.where(is_spoiled, rng.permutation(y), y)
    elif how == "partly known":
        extra = np.where(is_spoiled, np.nan, y)
    elif how == "one-sided":  # Like a fee that only defaulters pay.
        extra = ((y > min(np.median(y), y.max() - 1e-9)) & ~is_spoiled) * rng.gamma(2, 9, n)
    elif how == "filled later":
        is_filled = (y > min(np.median(y), y.max() - 1e-9)) & ~is_spoiled | (rng.random(n) < 0.01)
        extra = np.where(is_filled, rng.integers(1, 6, n), np.nan)
    elif how == "band":
        bands = (
            y if has_classes(table) else np.searchsorted(np.quantile(y, [0.2, 0.4, 0.6, 0.8]), y)
        )
        extra = np.char.add(
            "band ", np.where(is_spoiled, rng.permutation(bands), bands).astype(str)
        )
    else:
        is_high = y > min(np.median(y), y.max() - 1e-9)
        extra = np.where(is_high ^ is_spoiled, np.nan, rng.normal(size=n))
    return Case(table.with_columns(pl.Series("extra", extra, nan_to_null=True)))


def two_leaks(first: str, second: str, strength: float, table: pl.DataFrame, rng: Rng) -> Case:
    """Each makes the other look harmless, since dropping it costs little."""
    other = leak(second, strength, table, rng).data["extra"]
    return Case(leak(first, strength, table, rng).data.with_columns(extra2=other))


def ratio(digits: int, table: pl.DataFrame, rng: Rng) -> Case:
    """Like a price for each square metre, beside the area. Classes get a plain copy."""
    table = table[:ROWS]
    if has_classes(table):
        return leak("noisy", 0.05, table, rng)
    y, size = table["y"].to_numpy(), rng.lognormal(4, 0.8, len(table)).round() + 1
    y = y if y.min() > 0 else y - y.min() + y.std()
    extra = pl.Series(y / size).round_sig_figs(digits)
    return Case(table.with_columns(y=y, size=size, extra=extra))


def seen_test(n_test: int, table: pl.DataFrame, rng: Rng) -> Case:
    rows, fresh = parts(table, ROWS)
    n_test = min(n_test, len(fresh) // 2)
    return Case(rows, fresh[:n_test], fresh[n_test:], has_seen_test=True)


def copies(times: int, noise: float, table: pl.DataFrame, rng: Rng) -> Case:
    rows, fresh = parts(table, ROWS // times)
    stacked = pl.concat([rows] * times)
    return Case(shuffled(jittered(stacked, noise, rng), rng), fresh=fresh)


def copied_test(share: float, noise: float, table: pl.DataFrame, rng: Rng) -> Case:
    rows, fresh = parts(table, ROWS)
    n = min(400, len(fresh))
    n_copied = round(share * n)
    test = pl.concat([jittered(rows[:n_copied], noise, rng), fresh[: n - n_copied]])
    return Case(rows, shuffled(test, rng), fresh)


def visits(times: int, noise: float, table: pl.DataFrame, rng: Rng) -> Case:
    """Each row becomes a patient who is measured several times, named by text."""
    rows, fresh = parts(table, ROWS // times)
    rows = rows.with_columns(extra=np.char.add("K", rng.permutation(len(rows)).astype(str)))
    seen = jittered(pl.concat([rows] * times), noise, rng)
    fresh = jittered(fresh, noise, rng).with_columns(extra=pl.lit("new"))
    return Case(shuffled(seen, rng), fresh=fresh)


def customers(size: int, strength: float, table: pl.DataFrame, rng: Rng) -> Case:
    """Rows belong to numbered customers, each with an effect and two traits that betray it."""
    table = table[: ROWS * 4 // 3]
    who = np.arange(len(table)) // size
    effect, first, second = rng.normal(size=(3, who.max() + 1))[:, who]
    number = rng.choice(90_000, who.max() + 1, replace=False)[who] + 10_000
    table = with_effect(table, effect, strength, rng)
    rows, fresh = parts(table.with_columns(extra=number, first=first, second=second), ROWS)
    return Case(shuffled(rows, rng), fresh=fresh)


def drift(by: str, memory: int, strength: float, table: pl.DataFrame, rng: Rng) -> Case:
    """The target drifts. A date, or two sensors that drift too, tell the model when a row is."""
    table = table[: ROWS * 4 // 3]
    n, window = len(table), np.hanning(max(len(table) * memory // 1000, 4))
    walks = [np.convolve(rng.normal(size=n + len(window) - 1), window, "valid") for _ in range(3)]
    effect, first, second = (walk / np.linalg.norm(window) for walk in walks)
    table = with_effect(table, effect, strength, rng)
    if by != "position":  # A spreadsheet's serial numbers, or dates.
        days = np.arange(n) + 43_000 if by == "serial" else np.arange(n).astype("datetime64[D]")
        rows, fresh = parts(table.with_columns(when=days), ROWS)
        return Case(shuffled(rows, rng), fresh=fresh)
    rows, fresh = parts(table.with_columns(first=first, second=second), ROWS)
    return Case(rows, fresh=fresh)


def narrow_test(by: str, share: float, table: pl.DataFrame, rng: Rng) -> Case:
    """The test table holds only the low end of the target, or of the input closest to it."""
    rows, fresh = parts(table, ROWS)
    key = y = target_numbers(fresh)
    if by == "input":
        inputs = fresh.select(numeric_inputs(fresh)).fill_null(0).to_numpy().T
        strengths = [np.corrcoef(x, y)[0, 1] if x.std() else 0 for x in inputs]
        best = np.argmax(np.abs(strengths))
        key = inputs[best] * np.sign(strengths[best])
    lowest = np.argsort(key, kind="stable")[: int(share * len(fresh))]
    return Case(rows, shuffled(fresh[lowest], rng)[:400], fresh)


def all_flaws() -> Iterator[tuple[str, str, Plant]]:
    """Yield each flaw's kind, its description and what plants it."""
    settings = {
        "target_leak": [
            *((leak, "noisy", size) for size in (0, 0.03, 0.1, 0.25, 0.5)),
            *((leak, "partly wrong", share) for share in (0.01, 0.05, 0.2)),
            *((leak, "partly known", share) for share in (0.1, 0.5)),
            *((leak, how, share) for how in ("band", "missing") for share in (0, 0.03)),
            *((leak, how, share) for how in ("one-sided", "filled later") for share in (0.1, 0.3)),
            (two_leaks, "noisy", "noisy", 0.25),
            (two_leaks, "partly wrong", "missing", 0.03),
            *((ratio, digits) for digits in (2, 4)),
        ],
        "copies": [
            *((copies, times, noise) for times in (2, 4) for noise in (0, 0.01, 0.1)),
            *((copied_test, share, noise) for share in (0.3, 0.6, 0.85) for noise in (0, 0.02)),
        ],
        "shared_entity": [
            *((visits, times, noise) for times in (3, 10) for noise in (0.05, 0.3)),
            *((customers, size, strength) for size in (4, 20) for strength in (0.5, 1)),
        ],
        "order": [
            (drift, by, memory, strength)
            for by in ("date", "serial", "position")
            for memory in (20, 100)
            for strength in (0.5, 1)
        ],
        "seen_test": [(seen_test, n_test) for n_test in (150, 500)],
        "shift": [(narrow_test, by, share) for by in ("input", "target") for share in (0.3, 0.7)],
    }
    for kind, plants in settings.items():
        for plant, *values in plants:
            yield kind, f"{plant.__name__}{tuple(values)}", partial(plant, *values)


def discrete(table: pl.DataFrame, levels: int) -> pl.DataFrame:
    """Cut each numeric input into a few levels, so that many rows repeat by chance."""
    return table.with_columns(
        (pl.col(name).rank("min") - 1) * levels // len(table) for name in numeric_inputs(table)
    )


def clean_samples(table: pl.DataFrame, rng: Rng) -> Iterator[tuple[str, Case]]:
    """Yield samples with nothing planted, each with its description."""
    for n in (200, ROWS, 4 * ROWS):
        if n == 200 or len(table) > n // 4:
            yield "shuffled", Case(shuffled(table, rng)[:n])
    rows, fresh = parts(shuffled(table, rng), ROWS)
    yield "with a test table", Case(rows, fresh[:400])
    yield "sorted by the target", Case(shuffled(table, rng)[:ROWS].sort("y", maintain_order=True))
    for levels in (2, 3, 5):
        yield "discrete", Case(discrete(shuffled(table, rng)[: 2 * ROWS], levels))
    rows = shuffled(table, rng)[:ROWS]
    for share in (0.5, 0.85):  # Most values of each input are 0, or round.
        heaps = {name: rng.random(len(rows)) < share for name in numeric_inputs(rows)}
        heaped = (
            pl.when(pl.Series(is_heaped))
            .then(pl.col(name).round_sig_figs(1) * (k % 2))
            .otherwise(name)
            .alias(name)
            for k, (name, is_heaped) in enumerate(heaps.items())
        )
        yield "heaped", Case(rows.with_columns(heaped))
    harmless = {
        "when": rng.integers(0, 1000, len(rows)).astype("datetime64[D]"),
        "shop": np.char.add("S", rng.integers(10, 60, len(rows)).astype(str)),
        "customer_id": rng.integers(0, len(rows) // 3, len(rows)),
    }
    yield "with harmless ids and dates", Case(rows.with_columns(**harmless))
