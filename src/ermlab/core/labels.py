"""Class labels and names of groups, and the one rule for when two of them are the same."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Array, Bools, Ints, as_array, as_decimals
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.options import option
from ermlab.core.privacy import private
from ermlab.core.validation import as_column, require_finite

_NUMBER = re.compile(r"[-+]?(?:0|[1-9]\d{0,39})(?:\.\d*)?(?:[eE][-+]?\d\d?)?", re.ASCII)
_PADDED_NUMBER = re.compile(r"[-+]?\d{1,40}(?:\.\d{0,40})?", re.ASCII)
_MIDNIGHT = re.compile(r"[ T]00:00(?::00(?:\.0+)?)?$")
_COMMA_ZERO = re.compile(r"^(-?\d+),00?$")
_TRUTH_VALUES = {"true": "1", "false": "0"}


def label_key(label: Any) -> str:
    """Return a text that two labels share exactly if they are the same.

    The type never matters: 1, 1.0, True, "1", "1.0", "TRUE" and b"1" are one label. Nor do blanks
    around a text, or how its accents are encoded. Any other text keeps its spelling and its letter
    case, so that codes such as 007 and 7, or 250.1 and 250.10, stay apart.
    """
    if isinstance(label, bool | np.bool_):
        return str(int(label))
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, unit="auto"))
    spelled = unicodedata.normalize("NFC", _decoded(label)).strip().replace("\xa0", " ")
    spelled = _COMMA_ZERO.sub(r"\1", text.without_formula_guard(spelled))
    if _NUMBER.fullmatch(spelled) and (number := Decimal(spelled)) == int(number):
        return str(int(number))
    return _TRUTH_VALUES.get(spelled.lower(), spelled)


def loose_key(key: str) -> str:
    """Return a key without what exports add or lose: letter case, zeros, commas and midnight."""
    if _PADDED_NUMBER.fullmatch(digits := key.replace(",", "")):
        return str(Decimal(digits).as_integer_ratio())
    return _MIDNIGHT.sub("", key).casefold()


def lookalikes(keys: Iterable[str], blur: Callable[[str], str]) -> list[list[str]]:
    """Return each set of different keys that `blur` makes equal."""
    alike = defaultdict(list)
    for key in sorted(set(keys)):
        alike[blur(key)].append(key)
    return [variants for variants in alike.values() if len(variants) > 1]


def similar_groups(groups: "Labels", name: str, remedy: str) -> list[Finding]:
    """Find names such as P7 and p7. If they are one group, a bound counts too many."""
    if not groups.classes.are_text or not (alike := lookalikes(groups.classes.keys, loose_key)):
        return []
    unnamed = "names that differ only in case, zeros or commas"
    unnamed += f" ({option('include_rows', True)} shows them)"
    message = (
        f"In {name!r}, {private(text.listed(alike[0]), unnamed)} count as different groups. If "
        f"they are one, spell them alike. If not, {remedy}."
    )
    return [Finding("similar_groups", message, (name,), "serious")]


@dataclass(frozen=True)
class Classes:
    """Distinct labels in some order, each in one of the ways that the user wrote it."""

    names: tuple[Any, ...]

    @classmethod
    def declared(cls, classes: Any) -> Self:
        """Return the classes that a user lists, in their order."""
        found = cls(tuple(_plain_values(as_labels(classes, "classes"))))
        if len(set(found.keys)) < len(found):
            raise InputError(f"classes must list distinct classes; got {list(found.names)}.")
        return found

    def __len__(self) -> int:
        return len(self.names)

    def __str__(self) -> str:
        return text.listed(self.names, most=10)

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(label_key, self.names))

    @cached_property
    def _position(self) -> dict[str, int]:
        return {key: k for k, key in enumerate(self.keys)}

    @property
    def are_text(self) -> bool:
        return isinstance(self.names[0], str)

    def name_of(self, key: str) -> Any:
        return self.names[self._position[key]]

    def positions(self, other: "Classes") -> Ints:
        """Return the position here of each class of `other`, or −1 if it is not here."""
        return np.array([self._position.get(key, -1) for key in other.keys], np.intp)

    def extended(self, other: "Classes") -> Self:
        """Return these classes, followed by those of `other` that are new."""
        new = np.flatnonzero(self.positions(other) < 0)
        return type(self)((*self.names, *(other.names[k] for k in new)))


@dataclass(frozen=True, eq=False)
class Labels:
    """A label for each row: the `classes` that occur, sorted, and each row's position among them.

    Each label is held once, so one very long label costs no more than its length.
    """

    classes: Classes
    codes: Ints

    @classmethod
    def of(cls, values: Any, name: str) -> Self:
        """Return the labels in any container. `name` is for errors."""
        labels = as_labels(values, name)
        if labels.dtype.kind in "biufmM":
            distinct, codes = np.unique(labels, return_inverse=True)
            return cls(Classes(tuple(_plain_values(distinct))), codes)
        items = labels.tolist()
        keys = {spelling: label_key(spelling) for spelling in set(items)}
        # Of several spellings of one class, the first in sorted order names it.
        names = {keys[spelling]: spelling for spelling in sorted(keys, reverse=True)}
        order = ["0", "1"] if names.keys() == {"0", "1"} else sorted(names, key=names.__getitem__)
        position = {key: k for k, key in enumerate(order)}
        of_spelling = {spelling: position[key] for spelling, key in keys.items()}
        codes = np.fromiter(map(of_spelling.__getitem__, items), np.intp, len(items))
        return cls(Classes(tuple(names[key] for key in order)), codes)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def counts(self) -> Ints:
        """How many rows each class has."""
        return np.bincount(self.codes, minlength=len(self.classes))

    def take(self, rows: Ints | slice) -> Self:
        """Return the labels of some rows, with only the classes that occur in those."""
        present, codes = np.unique(self.codes[rows], return_inverse=True)
        return type(self)(Classes(tuple(self.classes.names[k] for k in present)), codes)

    def codes_in(self, classes: Classes) -> Ints:
        """Return each row's position among other classes, or −1 if its class is none of them."""
        return classes.positions(self.classes)[self.codes]

    def equal(self, key: str) -> Bools:
        """Return which rows have the label with this key."""
        return np.array([known == key for known in self.classes.keys])[self.codes]

    def to_array(self) -> Array:
        """Return the labels as estimators take them, with one spelling for each class."""
        return np.array(self.classes.names, object if self.classes.are_text else None)[self.codes]


def as_labels(values: Any, name: str) -> Array:
    """Return one label per row: all numbers or all text, with none missing."""
    labels = as_column(as_array(values, name), name)
    if labels.dtype.kind == "f":
        require_finite(labels, name)
    if labels.dtype.kind in "biufU":
        return labels
    if labels.dtype.kind in "mM":
        _refuse_any(np.isnat(labels), labels, name)
        return labels
    items = labels.tolist()
    if items and set(map(type, items)) == {str}:
        return labels
    is_text = np.array([isinstance(item, str | bytes) for item in items], bool)
    if not is_text.any():
        _refuse_any(list(map(is_null, items)), items, name)
        if all(hasattr(item, "__float__") for item in items):
            return labels
        return np.array(list(map(str, items)), object)  # Dates, UUIDs and the like.
    _refuse_any(~is_text, items, name)
    return np.array([_decoded(item) for item in items], object)


def is_null(item: Any) -> bool:
    """Return whether an item is None, NaN, or pandas' NA or NaT, which do not equal themselves."""
    try:
        return item is None or not np.all(item == item)
    except (TypeError, ValueError):
        return True


def _refuse_any(is_wrong: Sequence[bool] | Bools, items: Any, name: str) -> None:
    if np.any(is_wrong):
        row = int(np.argmax(is_wrong))
        raise InputError(
            f"{name} must be all text or all numbers, with none missing; "
            f"{name}[{row}] is {items[row]!r}. Fill in or remove that row."
        )


def _decoded(label: Any) -> str:
    return label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)


def _plain_values(labels: Array) -> list[Any]:
    if labels.dtype.kind in "mM":
        return list(labels)
    return (as_decimals(labels) if labels.dtype.kind == "f" else labels).tolist()
