"""The parts that a report is made of. A page, a terminal and Markdown each show them their way."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

_LETTERS_ALONG_A_SCALE = 36  # On a phone.

Tone = Literal["", "passed", "failed", "open"]


@dataclass(frozen=True)
class Verdict:
    """What happened in a few words, the reason in numbers, and what to do next."""

    kind: ClassVar[str] = "verdict"

    tone: Tone
    outcome: str
    reason: str
    advice: str

    @property
    def headline(self) -> str:
        return f"{self.outcome}. {self.reason}"


@dataclass(frozen=True)
class Text:
    """A paragraph. A "soft" one is an aside, which a terminal prints only on request."""

    kind: ClassVar[str] = "text"

    text: str
    style: Literal["", "serious", "soft", "code"] = ""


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
    """Rows whose first cell names them. A matrix has many short cells, which stay in a grid."""

    kind: ClassVar[str] = "table"

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    is_matrix: bool = False

    @classmethod
    def without_empty_columns(cls, headers: Sequence[str], rows: Sequence[Sequence[str]]) -> Self:
        kept = [j for j in range(len(headers)) if any(row[j] for row in rows)]
        return cls([headers[j] for j in kept], [[row[j] for j in kept] for row in rows])


@dataclass(frozen=True)
class Mark:
    """A value to compare with, such as a "limit" or the "incumbent", as a number and as written."""

    name: str
    value: float
    written: str
    is_floor: bool = False  # Of a limit.


@dataclass(frozen=True)
class Scale:
    """The ends of an axis."""

    low: float
    high: float

    def at(self, value: float) -> float:
        """Return how far along a value lies, from 0 to 1. One beyond an end lies at that end."""
        return min(max((value - self.low) / (self.high - self.low or 1), 0.0), 1.0)


@dataclass(frozen=True, kw_only=True)
class Bar:
    """An interval to draw on a `scale`, with its numbers as `written` and a `note` on its rows."""

    name: str
    note: str
    written: str
    lower: float
    value: float
    upper: float
    proved: bool
    marks: Sequence[Mark]
    scale: Scale
    verdict: str = ""
    tone: Tone = ""

    def lanes(self) -> list[list[Mark]]:
        """Return the marks in as few lines as keep their labels apart, even on a phone."""
        lanes: list[list[Mark]] = []
        longest = max((len(f"← {mark.name} {mark.written}") for mark in self.marks), default=0)
        room = longest / max(_LETTERS_ALONG_A_SCALE - longest, 1)
        for mark in self.marks:
            at = self.scale.at(mark.value)
            for lane in lanes:
                if all(abs(at - self.scale.at(other.value)) > room for other in lane):
                    lane.append(mark)
                    break
            else:
                lanes.append([mark])
        return lanes


@dataclass(frozen=True)
class Bars:
    """Intervals, under what their names are and what they measure."""

    kind: ClassVar[str] = "bars"

    headers: tuple[str, str]
    rows: Sequence[Bar]
    caption: str = ""
    notes_are: str = "from"

    def as_table(self) -> Table:
        names = list(dict.fromkeys(mark.name for bar in self.rows for mark in bar.marks))
        names = [n for n in names if n != "tie" and (n != "constant" or "limit" not in names)]
        rows = [
            [
                bar.name,
                bar.written,
                *(" ".join(m.written for m in bar.marks if m.name == name) for name in names),
                bar.verdict,
                bar.note.removeprefix(f"{self.notes_are} "),
            ]
            for bar in self.rows
        ]
        return Table.without_empty_columns([*self.headers, *names, "verdict", self.notes_are], rows)


@dataclass(frozen=True, kw_only=True)
class Periods:
    """A metric in each period, to draw on a `scale`. `alarm` and `worst` are positions."""

    kind: ClassVar[str] = "periods"

    caption: str
    values: Sequence[Mark]
    counts: Sequence[int]
    limits: Sequence[Mark]
    scale: Scale
    worst: int
    alarm: int | None

    def as_table(self) -> Table:
        rows = [
            [period.name, period.written, f"{n:,}", "alarm" * (k == self.alarm)]
            for k, (period, n) in enumerate(zip(self.values, self.counts, strict=True))
        ]
        return Table.without_empty_columns(["period", self.caption, "rows", ""], rows)


@dataclass(frozen=True)
class Pictures:
    """Figures, which only a page draws. `draw` yields each one's caption and data URL."""

    kind: ClassVar[str] = "pictures"

    draw: Callable[[], Iterable[tuple[str, str]]]
    is_wide: bool = False


Block = Verdict | Text | Items | Facts | Table | Bars | Periods | Pictures


@dataclass(frozen=True)
class Section:
    """Blocks under a title, which the verdict's section lacks. Details are folded on a screen."""

    title: str
    blocks: Sequence[Block]
    is_folded: bool = False
