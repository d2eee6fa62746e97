"""The options that settle how a table is read. Whatever is None is found from the file."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Annotated, Any

from ermlab.core.declaring import Flag
from ermlab.core.errors import InputError
from ermlab.core.options import argument

SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
DECIMAL_MARKS = {"point": ".", "comma": ","}
DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_NO_NAMES = (
    "An option takes {}; got {} in its place. Put the values into the table, and pass their name. "
    "For arrays, use certify_predictions."
)


def column_name(given: Any) -> str:
    """Return the name or position of one column as text. A tuple is a name in a MultiIndex."""
    if isinstance(given, list) and len(given) == 1:
        given = given[0]
    if isinstance(given, Iterable) and not isinstance(given, str | tuple):
        raise InputError(_NO_NAMES.format("one column's name", type(given).__name__))
    return str(given)


def as_texts(given: Any) -> list[str]:
    """Return the values of an option that may be repeated, from none, one or several."""
    if given is None:
        return []
    is_one = isinstance(given, str | bytes) or not isinstance(given, Iterable)
    texts = [str(value) for value in ([given] if is_one else given)]
    if hasattr(given, "dtype") and len(set(texts)) < len(texts):  # A column's values, and no names.
        raise InputError(_NO_NAMES.format("names of columns", type(given).__name__))
    return texts


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How a table is read, where it leaves a doubt. `na` and `text` become lists of text."""

    sep: Annotated[
        str | None, Flag("CHAR", "What is between cells: a character, tab, or space for runs.")
    ] = None
    decimal: Annotated[str | None, Flag("MARK", "The decimal mark: point or comma.")] = None
    skip_rows: Annotated[int | None, Flag("N", "The number of lines above the table.", int)] = None
    header: Annotated[bool | None, Flag("", "Whether the first row holds the names.", bool)] = None
    encoding: Annotated[str | None, Flag("NAME", "Such as cp1250 or shift_jis.")] = None
    sheet: Annotated[Any, Flag("NAME", "A sheet's name or position.")] = None
    na: Annotated[Any, Flag("CELL", "Cells that mean missing, such as -200.", list[str])] = None
    dates: Annotated[str | None, Flag("ORDER", "The order within dates: dmy, mdy or ymd.")] = None
    text: Annotated[
        Any, Flag("COL", "Columns of categories, to be read as they are spelled.", list[str])
    ] = None

    @property
    def reading(self) -> "ReadOptions":
        """Just these options, of a class that has more."""
        return ReadOptions(
            **{field.name: getattr(self, field.name) for field in fields(ReadOptions)}
        )

    def __post_init__(self) -> None:
        for name, words in [("sep", SEPARATORS | {"\\t": "\t"}), ("decimal", DECIMAL_MARKS)]:
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, words.get(str(given).lower(), str(given)))
        for name in ("na", "text"):
            object.__setattr__(self, name, as_texts(getattr(self, name)))
        if self.sheet is not None:
            object.__setattr__(self, "sheet", str(self.sheet))
        if self.sep is not None and (len(self.sep) != 1 or self.sep in '"\r\n'):
            self._refuse("sep", f"be one character, or one of {', '.join(SEPARATORS)}")
        try:
            b" ".decode(self.encoding or "ascii", errors="replace")
        except (LookupError, TypeError, ValueError):
            self._refuse("encoding", "name an encoding, such as utf-8, cp1250 or shift_jis")
        if self.decimal not in (None, *DECIMAL_MARKS.values()):
            self._refuse("decimal", "be point or comma")
        if self.dates not in (None, *DATE_ORDERS):
            self._refuse("dates", "be dmy, mdy or ymd")
        if not isinstance(self.skip_rows, int | None) or (self.skip_rows or 0) < 0:
            self._refuse("skip_rows", "be at least 0, and a whole number")
        if not isinstance(self.header, bool | None):  # To pandas, header=0 means the opposite.
            self._refuse("header", "be True or False")

    def _refuse(self, name: str, rule: str) -> None:
        raise InputError(f"{argument(name)} must {rule}; got {getattr(self, name)!r}.")
