"""Truths and predictions before they are read, and what the user says of their classes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

from ermlab.core.arrays import Array, as_array
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.frames import category_ranks, column_names, pandas_index
from ermlab.core.labels import Classes, Labels, label_key
from ermlab.core.options import argument, option


@dataclass(frozen=True, eq=False)
class NamedArray:
    """Values of any dtype, with their `name` and the `place` of a row, as messages give them.

    `headers` are the names that the user gave to their columns, if any. Ordered categories have
    their `ranks`.
    """

    name: str
    values: Array
    headers: tuple[Any, ...] = ()
    place: Callable[[int], str] = "row {}".format
    ranks: Array | None = None

    @classmethod
    def of(cls, values: Any, name: str) -> Self:
        """Return an argument of a function, in any container."""
        array = as_array(values, name)
        if headers := column_names(values):
            return cls(name, array, tuple(headers))
        header = getattr(values, "name", None)  # That of a series.
        headers = [header] if isinstance(header, str) and header else []
        return cls(name, array, tuple(headers), ranks=category_ranks(values))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(map(str, self.headers))

    @cached_property
    def labels(self) -> Labels:
        return Labels.of(self.values, self.name)


def require_same_order(**arguments: Any) -> None:
    """Refuse pandas objects with the same index in different orders: rows pair by position."""
    indexes = {name: pandas_index(value) for name, value in arguments.items()}
    indexed = [(name, index) for name, index in indexes.items() if index is not None]
    for (name, index), (other, theirs) in combinations(indexed, 2):
        if not index.equals(theirs) and len(index) == len(theirs) and set(index) == set(theirs):
            raise InputError(
                f"Rows are paired by position, but {name} and {other} have the same index in "
                f"different orders. To pair by the index, pass {other}.loc[{name}.index]. To pair "
                f"by position, pass {other}.to_numpy()."
            )


@dataclass(frozen=True, kw_only=True)
class ClassOptions:
    """What the user says of the classes.

    Attributes
    ----------
    classes : Classes, optional
        All classes, in the order of the predictions' columns.
    positive : label, optional
        The class that a high prediction stands for. All others count as one.
    named_class : str, optional
        In place of `positive`, where all classes are kept apart: that class's key.
    threshold : float, optional
        Scores from this on predict the positive class.
    other_has_scores : bool
        Whether another column that shares the threshold holds scores, and so needs it.
    assume_sorted : bool
        Whether classes are in sorted order if nothing else is said. That is scikit-learn's rule for
        arrays; a table may come from any system.
    lists_positive_last : bool
        Whether the user listed two `classes` as the negative and the positive one. The order of a
        model's classes, or of columns of probabilities, says no such thing.
    has_truth : bool
        False for scores, which stand in for the truths that they do not need.
    """

    classes: Classes | None = None
    positive: Any = None
    named_class: str | None = None
    threshold: float | None = None
    other_has_scores: bool = False
    assume_sorted: bool = True
    lists_positive_last: bool = False
    has_truth: bool = True

    def positive_key(self, truth: NamedArray) -> str:
        """Return the key of the positive class. In a declared or signed pair it needs no name."""
        classes = truth.labels.classes
        if self.positive is None:
            known = classes if self.classes is None else self.classes.extended(classes)
            is_declared = self.lists_positive_last and len(known) == len(self.classes or ()) == 2
            implied = known if is_declared else signed_classes(known)
            if implied is None:
                raise InputError(
                    f"The predictions must be for a named class; {truth.name} holds {classes}. "
                    f"Pass {option('positive')} with the class that a high prediction stands for."
                )
            return implied.keys[1]
        wanted = label_key(self.positive)
        alike = [key for key in classes.keys if key.casefold() == wanted.casefold()]
        if self.classes is not None and wanted in self.classes.keys:
            return wanted
        if wanted not in classes.keys and len(alike) != 1 and len(classes) > 1:
            raise InputError(
                f"{argument('positive')} must be one of the classes {classes}; got "
                f"{self.positive!r}."
            )
        return alike[0] if len(alike) == 1 else wanted

    def absent_positive(self, truth: NamedArray) -> tuple[Finding, ...]:
        """Find a positive class that no row has. Misspelled, it would make every row negative."""
        classes = truth.labels.classes
        key = self.positive_key(truth)
        if (
            key in classes.keys
            or (key == "1" and signed_classes(classes))
            or key in getattr(self.classes, "keys", ())
        ):
            return ()
        message = (
            f"No row of {truth.name} has the positive class {self.positive!r}; all are {classes}. "
            "Check its spelling, or add rows of that class."
        )
        return (Finding("absent_class", message, severity="serious"),)


def signed_classes(present: Classes) -> Classes | None:
    """Return the negative and the positive class, where the labels themselves say which is which.

    A sample of nothing but 1 does not: the other class may be 0, or it may be 2.
    """
    keys = set(present.keys)
    if keys == {"1"} and str(present.names[0]).lower() != "true":
        return None
    for pair in (Classes((0, 1)), Classes((-1, 1))):
        if keys <= set(pair.keys):
            return present if len(present) == 2 and present.keys == pair.keys else pair
    return None


def describe_positive(truth: NamedArray, positive: str) -> str:
    """Return the positive class in words, with what it stands against if that is not plain."""
    classes = truth.labels.classes
    if positive not in classes.keys:
        return f"{positive!r}, which no row has: the truths are {classes}"
    name = classes.name_of(positive)
    others = Classes(tuple(other for other in classes.names if other != name))
    return f"{name!r}, against {others}" if len(others) > 1 else repr(name)
