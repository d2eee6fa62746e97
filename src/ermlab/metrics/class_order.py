"""Which class each column of predictions is for: by its name, as declared, or by convention."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Ints
from ermlab.core.errors import InputError
from ermlab.core.labels import Classes, label_key
from ermlab.core.options import option
from ermlab.metrics.named_arrays import ClassOptions, NamedArray, signed_classes

# The words around a class in the name of its column, as in p_yes, P(yes), .pred_yes or yes_score.
_FILLERS = {"p", "y", "of", "class", "label", "score", "pred", "predicted", "prediction"}
_FILLERS |= {"prob", "proba", "probability"}
_SIGNS = {"neg": 0, "negative": 0, "pos": 1, "positive": 1}


def of_columns(
    truth: NamedArray, headers: Sequence[Any], n_columns: int, options: ClassOptions
) -> tuple[Classes, Ints]:
    """Return the classes, and the position of each one's column.

    Columns that are named after the classes are found by name, in whatever order they come.
    """
    known, in_order = options.classes or truth.labels.classes, np.arange(n_columns)
    # Names that are text, like the labels, were given. A matrix's own would be numbers.
    are_labels = known.are_text and options.classes is None and set(headers) == set(known.names)
    if _are_default(headers) and not are_labels:
        return _in_order(truth, n_columns, options), in_order
    if named := _named_classes(headers, known):
        classes = known.extended(Classes(tuple(sorted(named.names, key=str))))
        columns = named.positions(classes)
        # V1 and V2 may be for the classes 1 and 2, or only the first and the second column.
        if options.classes is None or not _are_positions(headers) or (columns == in_order).all():
            return classes, columns
    elif _are_positions(headers) or _fit_positions(headers, options.classes):
        return _in_order(truth, n_columns, options), in_order
    raise InputError(
        f"Columns of probabilities must be named after the classes {known}; got "
        f"{text.listed(headers)}. Rename them, or pass an array with classes=[...] in the order of "
        "its columns."
    )


def of_one_column(truth: NamedArray, prediction: NamedArray, options: ClassOptions) -> Classes:
    """Return the negative class, and then the one that a single column is for."""
    classes = _in_order(truth, 2, options)
    refuse_other_header(prediction, classes, classes.keys[1], options)
    return classes


def refuse_other_header(
    prediction: NamedArray, classes: Classes, positive: str, options: ClassOptions
) -> None:
    """Refuse a single column that is named after another class than the positive one.

    The 0 in score_0 may also number a model, so there the user's word for the class settles it.
    """
    key = _class_in(prediction.headers[0], classes) if len(prediction.headers) == 1 else None
    is_declared = options.positive is not None or options.classes is not None
    if key is None or key == positive or (is_declared and _is_number(key)):
        return
    remedy = "classes=[negative, positive]" if options.assume_sorted else option("positive")
    raise InputError(
        f"One column of predictions must be for the positive class; {prediction.headers[0]!r} is "
        f"named after the class {classes.name_of(key)!r}. Rename it, or say which class it is for "
        f"with {remedy}."
    )


def _in_order(truth: NamedArray, n_classes: int, options: ClassOptions) -> Classes:
    """Return the declared classes, or else those that the labels imply beyond doubt."""
    if options.classes is not None:
        if len(options.classes) != n_classes:
            raise InputError(
                f"classes must list {n_classes} distinct classes, as the predictions do; got "
                f"{list(options.classes.names)}."
            )
        return options.classes
    present, from_zero = truth.labels.classes, Classes(tuple(range(n_classes)))
    if len(present) == n_classes and not _has_two_orders(present):
        return present
    if n_classes == 2 and (signed := signed_classes(present)):
        return signed
    if (
        "0" in present.keys
        and len(present) < n_classes
        and (from_zero.positions(present) >= 0).all()
    ):
        return from_zero
    raise InputError(
        f"The predictions are for {n_classes} classes, but {truth.name} holds {present}. "
        "Pass classes=[...] in the order of the predictions."
    )


def _has_two_orders(classes: Classes) -> bool:
    """Return whether digits as text would sort otherwise as numbers, like "10" and "2"."""
    if not classes.are_text or not all(name.isdecimal() for name in classes.names):
        return False
    return list(classes.names) != sorted(classes.names, key=int)


def _are_default(headers: Sequence[Any]) -> bool:
    """Return whether there are no names but those that pandas or polars give to a matrix."""
    numbers = [str(name).removeprefix("column_") for name in headers]
    return numbers == list(map(str, range(len(headers))))


def _named_classes(headers: Sequence[Any], known: Classes) -> Classes | None:
    """Return the class of each column, if their names give every known class."""
    by_words = [_class_in(header, known) for header in headers]
    if sorted(map(str, by_words)) == sorted(known.keys) and None not in by_words:
        return Classes(tuple(known.name_of(str(key)) for key in by_words))
    by_folded_key = {key.casefold(): known.name_of(key) for key in known.keys}
    for is_whole_name, stems in _stems(headers):
        keys = [label_key(stem) for stem in stems]
        if not set(known.keys) <= set(keys):
            stems = [by_folded_key.get(key.casefold(), key) for key in keys]
        named = Classes(tuple(stems))
        if len(set(named.keys)) < len(named) or (named.positions(known) < 0).any():
            continue
        # The 1 in p1 may be a position, unless the numbers are exactly the classes.
        if is_whole_name or len(named) == len(known) or not all(map(_is_number, keys)):
            return named
    return None


def _stems(headers: Sequence[Any]) -> Iterator[tuple[bool, list[Any]]]:
    """Yield the names as they are, and then without more and more of their shared start and end."""
    yield True, list(headers)
    names = [str(name[-1] if isinstance(name, tuple) else name) for name in headers]
    start, end = _shared_start(names), _shared_start([name[::-1] for name in names])
    for left, right in product(range(start + 1), range(end + 1)):
        yield False, [name[left : len(name) - right] for name in names]


def _shared_start(names: Sequence[str]) -> int:
    """Return how many letters all names start with."""
    alike = [len(set(letters)) == 1 for letters in zip(*names, strict=False)]
    return [*alike, False].index(False)


def _are_positions(headers: Sequence[Any]) -> bool:
    """Return whether the names only count the columns, like 0, 1, 2 or V1, V2, V3."""
    counts = [[str(first + k) for k in range(len(headers))] for first in (0, 1)]
    return any(stems in counts for _, stems in _stems([str(name) for name in headers]))


def _fit_positions(headers: Sequence[Any], declared: Classes | None) -> bool:
    """Return whether classes are declared, and no column is named after another one's class."""
    if declared is None:
        return False
    found = (_class_in(header, declared) for header in headers)
    return all(key in (None, own) for key, own in zip(found, declared.keys, strict=False))


def _class_in(header: Any, classes: Classes) -> str | None:
    """Return the key of the class that a column is named after, if any."""
    words = _words(str(header))
    if label_key(header) in classes.keys and set(words) - _FILLERS:
        return label_key(header)
    if not (stem := [word for word in words if word not in _FILLERS]):
        return None
    if len(stem) == 1 and stem[0] in _SIGNS and (signed := signed_classes(classes)):
        key = signed.keys[_SIGNS[stem[0]]]
        return key if key in classes.keys else None
    keys = [key for key in classes.keys if stem in (_words(key), _words(str(classes.name_of(key))))]
    return keys[0] if len(keys) == 1 else None


def _words(name: str) -> list[str]:
    return re.findall(r"(?:(?<![^\W_])-)?\d+|[^\W\d_]+", name.casefold())


def _is_number(key: str) -> bool:
    return key.lstrip("-").isdecimal()
