"""The parts that a report is made of. A terminal and a page each show them in their own way."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self


@dataclass(frozen=True)
class Text:
    """A paragraph. Its style is a class of the page's style sheet."""

    kind: ClassVar[str] = "text"

    text: str
    style: Literal["", "passed", "failed", "serious", "soft", "code"] = ""


@dataclass(frozen=True)
class Items:
    kind: ClassVar[str] = "items"

    lines: Sequence[str]


@dataclass(frozen=True)
class Facts:
    """Terms, each with what is said of it."""

    kind: ClassVar[str] = "facts"

    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Table:
    """Rows whose first cell names them. `bars` has each one's interval and value, from 0 to 1."""

    kind: ClassVar[str] = "table"

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    bars: Sequence[tuple[float, float, float]] = ()

    @classmethod
    def without_empty_columns(cls, headers: Sequence[str], rows: Sequence[Sequence[str]]) -> Self:
        kept = [j for j in range(len(headers)) if any(row[j] for row in rows)]
        return cls([headers[j] for j in kept], [[row[j] for j in kept] for row in rows])


@dataclass(frozen=True)
class Pictures:
    """Figures, which only a page draws. `draw` yields each one's caption and data URL."""

    kind: ClassVar[str] = "pictures"

    draw: Callable[[], Iterable[tuple[str, str]]]
    are_wide: bool = False


Block = Text | Items | Facts | Table | Pictures


@dataclass(frozen=True)
class Section:
    """Blocks under a title. The verdict has none, and the page puts it in a box."""

    title: str
    blocks: Sequence[Block]
    is_printed: bool = True  # In a terminal too.
