"""What the results of an audit and of a sign-off share: they print, show as HTML, and save."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from ermlab.core.files import PathLike, write_files
from ermlab.reports.terminal import Printer, as_text


class Report(ABC):
    """A result that a person can read in a terminal, in a notebook or as files."""

    def save(self, folder: PathLike) -> None:
        """Write the files that the command writes: all of them in full, or none.

        Parameters
        ----------
        folder : str or path
            It is made if need be. Files of the same names are replaced.
        """
        write_files(Path(folder).expanduser(), self._files())

    def show(self) -> None:
        """Print the result, in bold where it matters if the output is a terminal."""
        self._print(Printer())

    def __bool__(self) -> bool:
        """A result that has not passed is false, so that `assert sign_off(...)` is a gate too."""
        return getattr(self, "passed", None) is not False

    def __repr__(self) -> str:
        return as_text(self._print)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        return self._page(in_notebook=True).decode()

    @abstractmethod
    def _print(self, printer: Printer) -> None: ...

    @abstractmethod
    def _page(self, *, in_notebook: bool = False) -> bytes: ...

    @abstractmethod
    def _files(self) -> dict[str, bytes]: ...
