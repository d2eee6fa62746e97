"""Numbers and names as people read them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

_DIGITS = 4
_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.]*$)")
_LONGEST_NAME = 80


def number(value: float, *, percent: bool = False) -> str:
    """Return four significant digits."""
    return _rounded(value, ROUND_HALF_EVEN, percent)


def percent(share: float) -> str:
    """Return a measured share, to a tenth of a percent."""
    return number(round(float(share), 3), percent=True)


def upper_bound(value: float, *, percent: bool = False) -> str:
    """Return four significant digits, rounded up so that a bound stays one."""
    return _rounded(value, ROUND_CEILING, percent)


def lower_bound(value: float, *, percent: bool = False) -> str:
    """Return four significant digits, rounded down so that a bound stays one."""
    return _rounded(value, ROUND_FLOOR, percent)


def confidence(delta: float) -> str:
    """Return 1 − delta as a percentage, never rounded up."""
    if delta < 1e-6:
        return f"1 - {upper_bound(delta)}"
    percent = 100 * (
        1 - Context(prec=3, rounding=ROUND_CEILING).normalize(Decimal(repr(float(delta))))
    )
    return f"{percent.normalize():f}%"


def share(value: float) -> str:
    """Return the share of cases that a bound leaves out, in percent, rounded up."""
    digits = Context(prec=2, rounding=ROUND_CEILING).normalize(Decimal(repr(float(value))))
    return f"{digits.scaleb(2).normalize():f}%"


def round_step(least: float) -> float:
    """Return the first of 1, 2, 5, 10, 20 and so on, at any scale, that is no less than this."""
    power = 10.0 ** math.floor(math.log10(max(least, 1e-300)))
    return next((k * power for k in (1, 2, 5) if k * power >= least), 10 * power)


def natural_order(name: str) -> list[tuple[int, float, str]]:
    """Return a key that sorts 2 before 10, and "shop 2" before "shop 10"."""
    parts = re.findall(r"(^-?\d+\.?\d*|\d+)|(\D+)", name)
    return [(0, float(digits), "") if digits else (1, 0.0, rest) for digits, rest in parts]


def words(name: str) -> str:
    """Return a name as lower-case words with blanks between."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def count(n: int, noun: str) -> str:
    """Return "1 row" or "2,000 rows"."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def joined(words: Sequence[str]) -> str:
    """Return "a", "a and b" or "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def listed(names: Sequence[object], most: int = 20) -> str:
    """Return the first few names in quotes, and how many more there are."""
    shown = [quoted(name) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return joined(shown)


def quoted(name: object) -> str:
    """Return a name in quotes, or the start of a very long one."""
    is_long = isinstance(name, str) and len(name) > _LONGEST_NAME
    return repr(f"{str(name)[:_LONGEST_NAME]}..." if is_long else name)


def with_formula_guard(cell: str) -> str:
    """Return text for a CSV file: what a spreadsheet would run as a formula gets a leading '."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def without_formula_guard(cell: str) -> str:
    """Return text as it was before `with_formula_guard`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey and an SVG file cannot hold."""
    return "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in {"Cc", "Cs", "Cn"} else letter
        for letter in text
    )


def _rounded(value: float, rounding: str, percent: bool) -> str:
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "infinity" if value > 0 else "-infinity"
    digits = Context(prec=_DIGITS, rounding=rounding).normalize(Decimal(repr(float(value))))
    if percent:
        return f"{digits.scaleb(2).normalize():f}%"
    return f"{digits:,f}" if -5 < digits.adjusted() < 9 else f"{digits:e}"
